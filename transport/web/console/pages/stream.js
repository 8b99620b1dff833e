// One stream: its entries, groups and schedule.
import { ask, watch } from '../lib/api.js';
import { plain, shown, textOf } from '../lib/bytes.js';
import { h } from '../lib/dom.js';
import { size } from '../lib/format.js';
import { noteGroup, noteStream } from '../lib/history.js';
import { href } from '../lib/route.js';
import { backlogColumns } from '../parts/backlog.js';
import { entryBrowser } from '../parts/entries.js';
import { retention, scheduledTab } from '../parts/policy.js';
import { empty, heading, loaded, rowLink, table, tabs, tiles, trail } from '../parts/widgets.js';
import { lastAdded, shownRate } from './streams.js';

function groupsTab(key, signal) {
  const pages = trail(null, () => groups.reload());
  const groups = watch(signal, 1000, async (current) => {
    const { groups: { list, next } } = await ask('inspect', { key: btoa(key), groups: { from: pages.start } }, current);
    const rows = list.map((group) => ({ ...group, key, name: textOf(group.name) }));
    rows.forEach((group) => noteGroup(key, group.name.bytes, group));
    return { rows, next };
  });
  const columns = [['Group', ({ name }) => rowLink(name, href('group', { key, name: name.bytes })), 'fill'], ...backlogColumns];
  return () => loaded(groups, ({ rows, next }) => [
    (next || !pages.isFirst) && h('div', { class: 'toolbar' }, pages.view('', next)),
    rows.length ? table('Groups', columns, rows, ({ name }) => name.bytes) : empty('No groups', h('code', {}, 'XGROUP CREATE key group $'), ' makes one.'),
  ]);
}

export function streamPage({ params: { key = '', from, tab }, signal }) {
  const stream = watch(signal, 1000, async (current) => {
    const summary = await ask('inspect', { key: btoa(key) }, current);
    noteStream(key, summary);
    return summary;
  });
  const views = tabs(signal, tab, {
    entries: (current) => entryBrowser(key, current, { from, whenEmpty: empty('No entries', 'New ones will appear here.') }).view,
    groups: (current) => groupsTab(key, current),
    scheduled: (current) => scheduledTab(key, current),
  });
  return {
    title: plain(key),
    section: 'streams',
    view: () => [
      heading({ trail: [h('a', { href: href('streams') }, 'Streams')], title: shown(key), about: stream.value && retention(stream.value.retention) }),
      loaded(stream, (s) => [
        tiles(['Length', s.length], ['Size', size(s.bytes)], ['Entries/s', shownRate(key)], ['Last entry', lastAdded(s)], ['Shard', s.shard]),
        views(['entries', 'Entries'], ['groups', 'Groups', s.group_count], ['scheduled', 'Scheduled', s.scheduled_count]),
      ]),
    ],
  };
}
