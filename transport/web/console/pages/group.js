// One consumer group: its lag, consumers, pending entries and dead letters.
import { ask, watch } from '../lib/api.js';
import { plain, shown, shownText, textOf } from '../lib/bytes.js';
import { h } from '../lib/dom.js';
import { ago, count } from '../lib/format.js';
import { groupHistory, noteGroup } from '../lib/history.js';
import { href } from '../lib/route.js';
import { oldestPending } from '../parts/backlog.js';
import { lineChart } from '../parts/chart.js';
import { deadLettersTab } from '../parts/deadletters.js';
import { pendingCharts, pendingTab } from '../parts/pending.js';
import { redelivery } from '../parts/policy.js';
import { askToRewind } from '../parts/rewind.js';
import { empty, faint, footnote, heading, loaded, table, tabs, tiles, trail } from '../parts/widgets.js';

function consumers({ now_ms: nowMs, group: { consumers: total, consumer_list: list } }) {
  if (!total) return empty('No consumers', 'One appears when it first calls ', h('code', {}, 'XREADGROUP'), '.');
  const rows = list.map((consumer) => ({ ...consumer, name: textOf(consumer.name) })).sort((a, b) => a.name.bytes.localeCompare(b.name.bytes));
  return [
    table('Consumers', [
      ['Consumer', ({ name }) => shownText(name), 'fill'],
      ['Pending', ({ pending }) => count(pending), 'number'],
      ['Last seen', (consumer) => ago(nowMs - consumer.seen_ms), 'number'],
      ['Last given an entry', (consumer) => (consumer.active_ms < 0 ? faint('never') : ago(nowMs - consumer.active_ms)), 'number wide-only'],
    ], rows, ({ name }) => name.bytes),
    total > rows.length && footnote(`${count(rows.length)} of ${count(total)}. Those with pending entries are listed first.`),
  ];
}

export function groupPage({ params: { key = '', name = '', tab }, signal }) {
  const pendingPages = trail('', () => stream.reload());
  const stream = watch(signal, 1000, async (current) => {
    const report = await ask('inspect', { key: btoa(key), group: { name: btoa(name), pending_from: pendingPages.start } }, current);
    noteGroup(key, name, report.group);
    const { max_deliveries: deliveries, dead_letter: deadKey } = report.group.policy;
    if (!deliveries) return report;
    const [dead] = await ask('summaries', { keys: [deadKey] }, current);
    return { ...report, dead: { key: atob(deadKey), length: dead?.length ?? 0 } };
  });
  const views = tabs(signal, tab, {
    consumers: () => () => consumers(stream.value),
    pending: () => pendingTab(key, () => stream.value.group, pendingPages),
    dead: (current) => deadLettersTab(key, name, stream, current),
  });

  function figures({ group, dead: { length: dead } = {} }) {
    return [
      tiles(['Lag', group.lag], ['Pending', group.pending], ['Longest idle', oldestPending(group)], ['Consumers', group.consumers], ['Dead letters', dead, dead > 0 && 'warn']),
      h('div', { class: 'thirds' },
        lineChart('Backlog', groupHistory(key, name), [{ label: 'lag', of: (point) => point.lag, filled: true }, { label: 'pending', of: (point) => point.pending }]),
        pendingCharts(group)),
      views(['consumers', 'Consumers', group.consumers], ['pending', 'Pending', group.pending], ['dead', 'Dead letters', dead]),
    ];
  }

  return {
    title: `${plain(name)} · ${plain(key)}`,
    section: 'groups',
    view: () => [
      heading({
        trail: [h('a', { href: href('groups') }, 'Groups'), h('a', { href: href('stream', { key }) }, shown(key))],
        title: shown(name),
        about: stream.value && redelivery(stream.value.group.policy),
        action: stream.value && h('button', { onclick: () => askToRewind(key, name, () => stream.value.now_ms, stream.reload) }, 'Rewind…'),
      }),
      loaded(stream, figures),
    ],
  };
}
