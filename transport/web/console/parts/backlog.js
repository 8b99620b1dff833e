// The columns that every list of groups has. A row has key, name and the group's figures.
import { age, count } from '../lib/format.js';
import { groupHistory } from '../lib/history.js';
import { sparkline } from './chart.js';

export const oldestPending = (group) => (group.pending && group.oldest_pending_ms ? age(group.oldest_pending_ms) : null);

export const backlogColumns = [
  ['Lag', (group) => count(group.lag), 'number'],
  ['Trend', (group) => sparkline(groupHistory(group.key, group.name.bytes), (point) => point.lag), 'wide-only'],
  ['Pending', (group) => count(group.pending), 'number'],
  ['Longest idle', oldestPending, 'number wide-only'],
  ['Consumers', (group) => count(group.consumers), 'number wide-only'],
];
