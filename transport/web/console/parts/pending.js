// A group's pending entries: counted by age and by deliveries, and listed.
import { shownText, textOf } from '../lib/bytes.js';
import { h } from '../lib/dom.js';
import { age, compact, count, duration } from '../lib/format.js';
import { href } from '../lib/route.js';
import { bars } from './chart.js';
import { timeCell } from './entries.js';
import { card, choices, empty, faint, footnote, table } from './widgets.js';

const idleLabel = (from, to) => (to ? `< ${duration(to)}` : `≥ ${duration(from)}`);

function deliveriesLabel(from, to) {
  if (!to) return `≥ ${from}`;
  return from === 0 || to === from + 1 ? String(to - 1) : `${from}–${to - 1}`;
}

const labelled = (buckets, label) => buckets.map((bucket, i) => [label(bucket.from, buckets[i + 1]?.from), bucket.count]);

export function pendingCharts({ pending, pending_list: { counted, released, idle_ms: idle, deliveries } }) {
  const sample = counted < pending && faint(`oldest ${compact(counted)}`);
  return [
    card('Pending by idle time', sample, bars([...labelled(idle, idleLabel), ...(released ? [['released', released]] : [])])),
    card('Pending by deliveries', sample, bars(labelled(deliveries, deliveriesLabel))),
  ];
}

export function pendingTab(key, group, pages) {
  let order = 'longest_idle';
  const orders = [['longest_idle', 'Longest idle'], ['most_delivered', 'Most delivered'], ['by_id', 'By ID']];
  const columns = [
    ['Entry', ({ id }) => h('a', { href: href('stream', { key, from: id }), 'data-row': true }, id), 'id'],
    ['Added', ({ id }) => timeCell(id), 'wide-only'],
    ['Consumer', ({ consumer }) => (consumer ? shownText(textOf(consumer)) : faint('released')), 'fill'],
    ['Idle', (row) => row.consumer && age(row.idle_ms), 'number'],
    ['Deliveries', (row) => count(row.deliveries), 'number'],
  ];
  return () => {
    const { pending, pending_list: lists } = group();
    if (!pending) return empty('Nothing is pending', 'Every entry that this group was given has been acknowledged.');
    return [
      h('div', { class: 'toolbar' }, choices('Order', orders, order, (chosen) => { order = chosen; }), order === 'by_id' && pages.view('', lists.next_id)),
      table('Pending entries', columns, lists[order], ({ id }) => id),
      order === 'most_delivered' && lists.counted < pending && footnote(`Among the ${count(lists.counted)} longest idle of ${count(pending)}.`),
    ];
  };
}
