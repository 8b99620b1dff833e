// The cluster: its traffic, shards and nodes.
import { ask, watch } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { count, counted, duration, rate, size } from '../lib/format.js';
import { watchCensus } from '../parts/census.js';
import { lineChart, logarithmicAxis } from '../parts/chart.js';
import { isDown, leaderless } from '../parts/health.js';
import { card, dot, faint, heading, loaded, sentence, table, tiles } from '../parts/widgets.js';

const averagedSeconds = 5;

function charts(points) {
  return h('div', { class: 'halves' },
    lineChart('Commands per second', points, [
      { label: 'writes', of: (point) => point.writes.per_second, filled: true },
      { label: 'reads', of: (point) => point.reads.per_second, filled: true },
    ], { format: rate }),
    lineChart('Latency', points, [
      { label: 'write p99', of: (point) => point.writes.p99_ms },
      { label: 'read p99', of: (point) => point.reads.p99_ms },
      { label: 'write p50', of: (point) => point.writes.p50_ms },
    ], { format: duration, ruleLabel: duration, axis: logarithmicAxis }));
}

function replicaState(status, shard, replica) {
  if (isDown(status, replica.node)) return ['bad', 'down'];
  if (replica.node === shard.leader) return ['leader', 'leader'];
  if (!shard.leader) return ['warn', 'waiting'];
  const lag = `lag ${count(replica.lag)}`;
  if (!replica.voter) return ['warn', `not voting, ${lag}`];
  return [replica.caught_up ? 'good' : 'warn', lag];
}

function shardTable(status) {
  const chip = (shard) => (replica) => {
    const [tone, state] = replicaState(status, shard, replica);
    return h('span', { class: `chip ${tone}` }, dot(tone), replica.node, faint(state));
  };
  return table('Shards', [
    ['Shard', (shard) => h('b', {}, shard.id)],
    ['Slots', ({ slots }) => `${slots.first}–${slots.last}`, 'wide-only'],
    ['Leader', (shard) => shard.leader || h('b', { class: 'bad' }, 'no leader')],
    ['Replicas, with lag in log entries', (shard) => h('span', { class: 'chips' }, shard.replicas?.map(chip(shard))), 'grow'],
    ['Term', (shard) => count(shard.term), 'number wide-only'],
    ['On disk', (shard) => size(Math.max(0, ...(shard.replicas ?? []).map((replica) => replica.disk_bytes))), 'number wide-only'],
  ], status.shards, (shard) => shard.id);
}

function nodeState(node) {
  if (!node.reachable) return [dot('bad'), 'unreachable'];
  if (node.disk_full) return [dot('bad'), 'disk nearly full'];
  return node.leaving ? [dot('warn'), 'leaving'] : [dot('good'), 'up'];
}

function nodeTable(status) {
  const holds = (node) => status.shards.filter((shard) => shard.replicas?.some((replica) => replica.node === node.name));
  return table('Nodes', [
    ['Node', (node) => [h('b', {}, node.name), node.name === status.self && h('span', { class: 'faint wide-only' }, ' this one')]],
    ['State', nodeState],
    ['Address', (node) => node.addr, 'id grow wide-only'],
    ['Leads', (node) => `${holds(node).filter((shard) => shard.leader === node.name).length} of ${holds(node).length}`, 'number'],
    ['Disk used', (node) => (node.reachable ? size(node.disk_used_bytes) : null), 'number'],
    ['Disk free', (node) => (node.reachable ? size(node.disk_free_bytes) : null), 'number wide-only'],
  ], status.nodes, (node) => node.id);
}

// Shards without a leader have the banner, and their problems would only repeat it.
function problems(status) {
  return status.problems.length > 0 && !leaderless(status).length && h('div', { class: 'banner warn' },
    h('strong', {}, status.shards.length ? 'Every shard is serving, but the cluster needs attention.' : 'The cluster is forming.'),
    h('ul', {}, status.problems.map((problem) => h('li', {}, sentence(problem)))));
}

export function clusterPage({ signal, status }) {
  const traffic = watch(signal, 1000, async (current) => (await ask('traffic', {}, current)).map((point) => ({ ...point, ms: point.unix_ms })));
  const census = watchCensus(signal, status);

  function lately(kind) {
    const recent = traffic.value?.slice(-averagedSeconds);
    return recent?.length ? rate(recent.reduce((sum, point) => sum + point[kind].per_second, 0) / recent.length) : null;
  }
  const about = ({ nodes, shards, healthy, balanced, self }) =>
    `${counted(nodes.length, 'node')} and ${counted(shards.length, 'shard')}${self && `, as ${self} sees them`}.${healthy && !balanced ? ' Rebalancing.' : ''}`;

  return {
    title: 'Cluster',
    section: 'cluster',
    view: () => [
      heading({ title: 'Cluster', about: status.value && about(status.value) }),
      loaded(status, (cluster) => [
        problems(cluster),
        tiles(['Writes/s', lately('writes')], ['Reads/s', lately('reads')],
          ['Streams', census.total('streams')], ['Groups’ lag', census.total('lag')], ['Pending', census.total('pending')]),
        charts(traffic.value ?? []),
        card('Shards', null, shardTable(cluster)),
        card('Nodes', null, nodeTable(cluster)),
      ]),
    ],
  };
}
