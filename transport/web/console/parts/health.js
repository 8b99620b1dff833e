// Says on every page how the cluster is, and what is wrong with it.
import { h } from '../lib/dom.js';
import { list } from '../lib/format.js';
import { href } from '../lib/route.js';
import { dot, sentence } from './widgets.js';

export const leaderless = (status) => status.shards.filter((shard) => !shard.leader);
export const isDown = (status, name) => !status.nodes.find((node) => node.name === name)?.reachable;
export const shardNames = (ids) => `${ids.length === 1 ? 'Shard' : 'Shards'} ${list(ids)}`;

function verdict({ value, error }) {
  if (error) return ['bad', 'No answer'];
  if (!value) return ['', 'Connecting'];
  if (!value.shards.length) return ['warn', 'Forming'];
  if (leaderless(value).length) return ['bad', leaderless(value).length === value.shards.length ? 'Down' : 'Partly down'];
  return value.problems.length ? ['warn', 'Degraded'] : ['good', 'Healthy'];
}

export function healthBadge(status) {
  const [tone, word] = verdict(status);
  return h('a', { class: 'health', href: href('cluster'), title: word }, dot(tone), h('span', { role: 'status' }, word));
}

function cause(status, { id, slots, replicas }) {
  const down = (replicas ?? []).map(({ node }) => node).filter((name) => isDown(status, name));
  const needed = Math.floor((replicas?.length ?? 0) / 2) + 1;
  const missing = needed - ((replicas?.length ?? 0) - down.length);
  return h('li', {}, `Shard ${id}, slots ${slots.first}–${slots.last}: `, missing > 0 && down.length
    ? `it needs ${needed} of its ${replicas.length} replicas, and ${list(down)} cannot be reached. Bring back ${down.length > 1 ? `${missing} of them` : 'that node'}.`
    : 'enough of its replicas answer, so an election should end this shortly. If not, see their logs.');
}

const banner = (title, ...content) => h('div', { class: 'banner bad', role: 'alert' }, h('strong', {}, title), content);

export function healthBanner({ value: status, error }) {
  if (error) return banner(sentence(error.message), h('p', {}, 'What is shown may be out of date. The console keeps trying, and every other node has one too.'));
  const stuck = status ? leaderless(status) : [];
  if (!stuck.length) return null;
  const others = stuck.length < status.shards.length ? ' The other shards work as usual.' : '';
  return banner(`${shardNames(stuck.map(({ id }) => id))} ${stuck.length === 1 ? 'has' : 'have'} no leader.`,
    h('p', {}, `Keys in these slots can be neither read nor written.${others}`),
    h('ul', {}, stuck.map((shard) => cause(status, shard))));
}
