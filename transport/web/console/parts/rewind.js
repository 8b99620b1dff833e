// Moves a group to another place in its stream, after showing what that will do.
import { ask } from '../lib/api.js';
import { shown } from '../lib/bytes.js';
import { h, redraw } from '../lib/dom.js';
import { counted, idAt } from '../lib/format.js';
import { askFirst } from './dialog.js';
import { choices, faint, sentence } from './widgets.js';

function effectOf({ length, group, entries }) {
  const again = length - entries.older - group.lag;
  const some = counted(Math.abs(again), 'entry', 'entries');
  if (again === 0) return 'The group is there already.';
  return again > 0 ? `${some} will be delivered again.` : `That is ahead of the group: ${some} will be skipped.`;
}

export function askToRewind(key, name, nowMs, done) {
  let place = 'time', time = '', plan = null, hint = '', latest;

  async function preview() {
    const asked = latest = Symbol();
    [plan, hint] = [null, ''];
    if (place === 'time' && !time.trim()) return;
    try {
      const from = place === 'start' ? '0' : idAt(time, nowMs());
      const report = await ask('inspect', { key: btoa(key), entries: { from }, group: { name: btoa(name) } });
      if (asked !== latest) return;
      // A place beyond the last entry would make the group miss entries that have yet to come.
      if (report.entries.list.length) plan = { from: report.entries.list[0].id, effect: effectOf(report) };
      else hint = 'The stream has no entries from there on.';
    } catch (error) {
      if (asked === latest) hint = sentence(error.message);
    }
    redraw();
  }

  askFirst({
    title: ['Rewind ', shown(name), '?'],
    verb: 'Rewind',
    ready: () => plan !== null,
    body: () => [
      h('p', {}, 'Its consumers will be given every entry of ', shown(key), ' from the place that you choose. Pending entries stay pending.'),
      choices('Place', [['time', 'To a time or an ID'], ['start', 'To the beginning']], place, (chosen) => { place = chosen; preview(); }),
      h('input', {
        hidden: place !== 'time', autofocus: true, 'aria-label': 'A time or an ID', placeholder: '14:05, 15m ago or an ID', autocomplete: 'off', spellcheck: 'false',
        oninput: (event) => { time = event.target.value; preview(); },
      }),
      h('p', { class: plan ? 'effect caution' : 'effect', role: 'status' }, plan ? plan.effect : faint(hint)),
    ],
    async act() {
      const { from } = plan;
      await ask('rewind', { key: btoa(key), group: btoa(name), from }).finally(done);
      return `The group goes on from ${from}.`;
    },
  });
}
