// The consumer groups of the whole cluster, or those of them that are furthest behind.
import { shownText } from '../lib/bytes.js';
import { h } from '../lib/dom.js';
import { count } from '../lib/format.js';
import { href } from '../lib/route.js';
import { backlogColumns } from '../parts/backlog.js';
import { watchCensus } from '../parts/census.js';
import { choices, empty, footnote, heading, loaded, rowLink, table, tiles } from '../parts/widgets.js';

const maxRows = 200;
const idOf = ({ key, name }) => `${key.length} ${key}${name.bytes}`;
const byName = (a, b) => a.key.localeCompare(b.key) || a.name.bytes.localeCompare(b.name.bytes);
// Only the order of magnitude counts, so that rows do not trade places at every refresh.
const largest = (of) => (a, b) => Math.floor(Math.log10(of(b) + 1)) - Math.floor(Math.log10(of(a) + 1)) || byName(a, b);
const orders = {
  backlog: largest((group) => (group.lag + group.pending) / 10),
  idle: (a, b) => b.oldest_pending_ms - a.oldest_pending_ms || byName(a, b),
  name: byName,
};

const columns = [
  ['Group', ({ key, name }) => rowLink(name, href('group', { key, name: name.bytes })), 'name'],
  ['Stream', ({ key, cut }) => (cut ? shownText({ bytes: key }) : h('a', { class: 'quiet', href: href('stream', { key }) }, shownText({ bytes: key }))), 'fill'],
  ...backlogColumns,
];

export function groupsPage({ signal, status }) {
  const census = watchCensus(signal, status);
  let order = 'backlog';

  function list({ groups }) {
    const total = census.total('groups'), rows = groups.toSorted(orders[order]).slice(0, maxRows);
    if (total === 0 && !rows.length) return empty('No groups yet', h('code', {}, 'XGROUP CREATE orders billing $ MKSTREAM'), ' makes one.');
    return [
      h('div', { class: 'toolbar' }, choices('Order', [['backlog', 'Furthest behind'], ['idle', 'Longest idle'], ['name', 'By name']], order, (chosen) => { order = chosen; })),
      table('Groups', columns, rows, idOf),
      total === null && footnote('Not every shard has been counted yet, so groups may be missing.'),
      total > rows.length && footnote(`These are the ${count(rows.length)} worst of ${count(total)}. A stream's page lists all of its groups.`),
    ];
  }

  return {
    title: 'Groups',
    section: 'groups',
    view: () => [
      heading({ title: 'Groups', about: 'Lag is what a group has yet to be given. Pending is what it was given and has not acknowledged.' }),
      tiles(['Groups', census.total('groups')], ['Lag', census.total('lag')], ['Pending', census.total('pending')]),
      h('section', { class: 'card' }, loaded(census, list)),
    ],
  };
}
