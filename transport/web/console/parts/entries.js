// Pages through a stream's entries, newest or oldest first.
import { ask, watch } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { count, idAt, localTime, timeOf } from '../lib/format.js';
import { fieldLine, fieldList } from './fields.js';
import { choices, dot, empty, loaded, pager, problem } from './widgets.js';

const tailMs = 500;
const restingMs = 2000;

export function timeCell(id) {
  const time = timeOf(id) === null ? '' : localTime(timeOf(id));
  return h('span', { class: 'time' }, h('span', { class: 'faint wide-only' }, time.slice(0, 11)), time.slice(11));
}

// summary gives what a row shows of its entry, and action what stands beside that.
export function entryBrowser(key, signal, { from, whenEmpty, summary = fieldLine, action = () => null }) {
  let query = from ? { from } : { backward: true };
  let oldestFirst = Boolean(from), live = false, stale = true, mistake = null, askedAt = 0;
  const opened = new Map();
  const summaries = new WeakMap();

  // Unless it is live, a page stands still, and only counts what has arrived since.
  const page = watch(signal, tailMs, async (current) => {
    const still = !stale && !live && page.value?.length;
    if (still && performance.now() - askedAt < restingMs) return page.value;
    const report = await ask('inspect', { key: btoa(key), entries: still ? null : query }, current);
    [stale, askedAt] = [false, performance.now()];
    return still ? { ...page.value, now_ms: report.now_ms, arrived: report.added - page.value.added } : report;
  });
  function show(next) {
    [query, stale, live, mistake] = [next, true, false, null];
    opened.clear();
    page.reload();
  }
  function startAt(oldest) {
    oldestFirst = oldest;
    show({ backward: !oldest });
  }
  function toggleLive() {
    const wanted = !live;
    if (wanted) startAt(false);
    live = wanted;
  }
  function jump(event) {
    event.preventDefault();
    try {
      show({ from: idAt(event.target.elements.time.value, page.value?.now_ms ?? Date.now()) });
      oldestFirst = true;
    } catch (error) {
      mistake = error;
    }
  }
  function toggle(entry) {
    if (live) page.reload(); // or a page on its way could push the entry out
    live = false;
    if (!opened.delete(entry.id)) opened.set(entry.id, fieldList(key, entry, signal));
  }

  function row(entry) {
    if (!summaries.has(entry)) summaries.set(entry, summary(entry));
    return h('li', { key: entry.id },
      h('div', { class: 'line' },
        h('button', { class: 'entry', 'data-row': true, 'aria-expanded': String(opened.has(entry.id)), onclick: () => toggle(entry) },
          timeCell(entry.id), h('span', { class: 'id' }, entry.id), summaries.get(entry)),
        action(entry)),
      opened.get(entry.id)?.());
  }

  function paging({ length, arrived, entries: { older, list } }) {
    const beyond = (entry, backward) => () => show(entry ? { from: entry.id, exclusive: true, backward } : { backward });
    const toOlder = ['Older', older > 0 && beyond(list[0], true)];
    const toNewer = ['Newer', (older + list.length < length || arrived > 0) && beyond(list.at(-1), false)];
    const position = list.length > 0 && `${count(older + 1)}–${count(older + list.length)} of ${count(length)}`;
    return oldestFirst ? pager(position, toOlder, toNewer) : pager(position, toNewer, toOlder);
  }

  function rows({ length, entries: { list } }) {
    if (!list.length) return length ? empty('No entries from there on', 'Go to older ones, or start from either end.') : whenEmpty;
    return h('ol', { class: 'entries' }, (oldestFirst ? list : list.toReversed()).map(row));
  }

  return {
    refresh() {
      stale = true;
      page.reload();
    },
    view: () => [
      h('div', { class: 'toolbar' },
        h('button', { 'aria-pressed': String(live), 'data-key': 'l', onclick: toggleLive }, dot(live ? 'good' : ''), 'Live tail'),
        choices('Order', [[false, 'Newest'], [true, 'Oldest']], oldestFirst, startAt),
        h('form', { onsubmit: jump }, h('input', {
          name: 'time', 'data-key': '/', 'aria-label': 'Jump to a time or an ID', placeholder: 'Jump to 14:05, 15m ago or an ID', autocomplete: 'off', spellcheck: 'false',
        })),
        page.value?.arrived > 0 && h('button', { class: 'arrived', onclick: () => startAt(false) }, `${count(page.value.arrived)} new`),
        page.value && paging(page.value)),
      problem(mistake),
      loaded(page, rows),
    ],
  };
}
