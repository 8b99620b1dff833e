// A group's dead letters, and replaying one.
import { ask } from '../lib/api.js';
import { shown, shownText, textOf } from '../lib/bytes.js';
import { h, redraw } from '../lib/dom.js';
import { askFirst } from './dialog.js';
import { entryBrowser } from './entries.js';
import { fieldLine } from './fields.js';
import { choices, empty, faint } from './widgets.js';

const addedFields = 3;
const noLetters = empty('No dead letters', 'An entry comes here when the group has used up its deliveries.');
const noPolicy = empty('This group has no dead-letter stream', h('code', {}, 'XPOLICY GROUP key group REDELIVER ms MAXDELIVERIES n DEADLETTER key'), ' gives it one.');

function askToReplay(key, name, { dead, group, group_count: groups }, entry, done) {
  const originalID = textOf(entry.dead.original_id).bytes;
  let to = null, originalStays = false;
  ask('inspect', { key: btoa(key), entries: { from: originalID } }).then(({ entries }) => entries.list[0]?.id === originalID, () => false).then((stays) => {
    [originalStays, to] = [stays, stays ? 'group' : 'stream'];
    redraw();
  });
  const effects = {
    group: ['The original entry goes back to ', shown(name), ' alone, with its deliveries set to 0', group.policy.redeliver_ms ? '.' : ', for a consumer to claim.'],
    stream: ['It is appended to ', shown(key), groups > 1 ? ` as a new entry, which all ${groups} groups will be given.` : ' as a new entry.'],
  };
  askFirst({
    title: 'Replay this dead letter?',
    verb: 'Replay',
    ready: () => to !== null,
    body: () => [
      h('p', { class: 'quote' }, fieldLine(entry, addedFields)),
      originalStays
        ? choices('Audience', [['group', 'To this group'], ['stream', 'As a new entry']], to, (chosen) => { to = chosen; })
        : to && h('p', { class: 'caution' }, 'The original entry is no longer in the stream.'),
      h('p', {}, effects[to], ' In the same step, the dead letter leaves ', shown(dead.key), '.'),
    ],
    async act() {
      const { id } = await ask('replay', { key: btoa(key), dead_key: btoa(dead.key), id: entry.id, to }).finally(done);
      return `Replayed as ${id}.`;
    },
  });
}

function letters(key, name, stream, signal) {
  function refresh() {
    browser.refresh();
    stream.reload();
  }
  const summary = (entry) => fieldLine(entry, entry.dead ? addedFields : 0);
  function action(entry) {
    if (!entry.dead) return null;
    const group = textOf(entry.dead.group);
    if (group.bytes !== name) return faint('from ', shownText(group));
    return [
      h('span', { class: 'faint wide-only' }, 'deliveries ', shownText(textOf(entry.dead.deliveries))),
      entry.field_count > addedFields
        ? h('button', { 'aria-label': `Replay ${entry.id}`, onclick: () => askToReplay(key, name, stream.value, entry, refresh) }, 'Replay')
        : faint('entry was deleted'),
    ];
  }
  const browser = entryBrowser(stream.value.dead.key, signal, { whenEmpty: noLetters, summary, action });
  return browser.view;
}

// The value of stream has the dead-letter stream's key and length, if the group has one.
export function deadLettersTab(key, name, stream, signal) {
  let view, shownKey;
  return () => {
    const { dead } = stream.value;
    if (!dead) return noPolicy;
    if (dead.key !== shownKey) {
      if (!dead.length) return noLetters; // its key may not exist yet
      [view, shownKey] = [letters(key, name, stream, signal), dead.key];
    }
    return view();
  };
}
