// What the console has seen of streams and groups since it was opened. Nodes keep no such history.

const keptMs = 15 * 60_000;
const maxSeries = 2000;
const rateWindowMs = 10_000;
const series = new Map();

function note(name, point) {
  const points = (series.get(name) ?? []).filter(({ ms }) => ms > point.ms - keptMs && ms < point.ms);
  series.delete(name);
  series.set(name, [...points, point]);
  if (series.size > maxSeries) series.delete(series.keys().next().value);
}

const groupName = (key, group) => JSON.stringify([key, group]);

export const noteGroup = (key, group, { lag, pending }) => note(groupName(key, group), { ms: Date.now(), lag, pending });
export const groupHistory = (key, group) => series.get(groupName(key, group)) ?? [];

export const noteStream = (key, { now_ms: ms, added }) => note(JSON.stringify(key), { ms, added });

// rateOf is entries added per second, or null until a stream has been seen twice.
export function rateOf(key) {
  const points = series.get(JSON.stringify(key)) ?? [];
  const last = points.at(-1);
  const first = points.slice(0, -1).find(({ ms }) => ms >= last.ms - rateWindowMs) ?? points.at(-2);
  return first ? Math.max(last.added - first.added, 0) * 1000 / (last.ms - first.ms) : null;
}
