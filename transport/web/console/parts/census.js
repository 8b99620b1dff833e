// The leaders' running count of streams and groups.
import { ask, watch } from '../lib/api.js';
import { noteGroup } from '../lib/history.js';

// A total is null until every shard has been counted.
export function watchCensus(signal, status, everyMs = 2000) {
  const watched = watch(signal, everyMs, async (current) => {
    const shards = await ask('census', {}, current);
    const groups = shards.flatMap((shard) => shard.groups).map((group) => ({ ...group, key: atob(group.stream), name: { bytes: atob(group.group), cut: group.cut } }));
    groups.forEach((group) => noteGroup(group.key, group.name.bytes, group));
    return { shards, groups };
  });
  watched.total = (figure) => {
    const totals = status.value?.shards.map(({ id }) => watched.value?.shards.find(({ shard }) => shard === id)?.totals);
    return totals?.length && totals.every(Boolean) ? totals.reduce((sum, each) => sum + each[figure], 0) : null;
  };
  return watched;
}
