// Puts a stream's and a group's policy into words, and lists scheduled entries.
import { ask, watch } from '../lib/api.js';
import { shown } from '../lib/bytes.js';
import { h } from '../lib/dom.js';
import { age, count, counted, duration, list, localTime, size } from '../lib/format.js';
import { href } from '../lib/route.js';
import { fieldLine } from './fields.js';
import { empty, footnote, loaded, table } from './widgets.js';

export function retention({ max_age_ms: ageMs, max_bytes: bytes, max_len: length, unacknowledged }) {
  const limits = [ageMs && duration(ageMs), length && counted(length, 'entry', 'entries'), bytes && size(bytes)].filter(Boolean);
  if (!limits.length) return 'No retention policy: entries stay until they are trimmed.';
  return `Keeps at most ${list(limits)}, ${unacknowledged ? 'acknowledged or not' : 'plus whatever a group has not acknowledged'}.`;
}

export function redelivery({ redeliver_ms: waitMs, factor, max_wait_ms: maxMs, max_deliveries: deliveries, dead_letter: dead, consumer_ttl_ms: ttlMs }) {
  const backoff = factor > 1 ? `, backing off ×${factor}${maxMs ? ` up to ${duration(maxMs)}` : ''}` : '';
  return [
    waitMs ? `Redelivers after ${duration(waitMs)}${backoff}. ` : 'No redelivery policy: a pending entry waits until a consumer claims it. ',
    deliveries > 0 && [`After ${counted(deliveries, 'delivery', 'deliveries')}, an entry goes to `, h('a', { href: href('stream', { key: atob(dead) }) }, shown(atob(dead))), '. '],
    ttlMs > 0 && `Removes consumers unseen for ${duration(ttlMs)}.`,
  ];
}

export function scheduledTab(key, signal) {
  const schedule = watch(signal, 1000, (current) => ask('inspect', { key: btoa(key), scheduled: true }, current));
  const columns = [
    ['Due', (entry) => localTime(entry.due_ms), 'time wide-only'],
    ['In', (entry) => age(entry.due_ms - schedule.value.now_ms), 'number'],
    ['Token', (entry) => entry.id, 'id wide-only'],
    ['Fields', (entry) => fieldLine(entry), 'fill'],
  ];
  return () => loaded(schedule, ({ scheduled, scheduled_count: total }) => (total
    ? [table('Scheduled entries', columns, scheduled, (entry) => entry.id), total > scheduled.length && footnote(`The ${scheduled.length} soonest of ${count(total)}.`)]
    : empty('Nothing is scheduled', h('code', {}, 'XSCHEDULE ADD key AFTER ms field value'), ' appends an entry later.')));
}
