// Numbers and times, as people read them.

const whole = new Intl.NumberFormat('en', { maximumFractionDigits: 0 });
const short = new Intl.NumberFormat('en', { notation: 'compact', maximumSignificantDigits: 3 });
const threeDigits = new Intl.NumberFormat('en', { maximumSignificantDigits: 3 });
const latestDateMs = 253402300799999;

export const count = (n) => whole.format(n);
export const compact = (n) => short.format(n);
export const counted = (n, one, many = `${one}s`) => `${count(n)} ${n === 1 ? one : many}`;
export const rate = (n) => (n < 10 ? String(Math.round(n * 10) / 10) : count(n));
export const list = (items) => new Intl.ListFormat('en-GB').format(items.map(String));

export function size(bytes) {
  const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), 4);
  const scaled = bytes / 1024 ** power;
  return `${scaled < 100 ? threeDigits.format(scaled) : count(scaled)} ${['B', 'KiB', 'MiB', 'GiB', 'TiB'][power]}`;
}

const units = [['d', 86_400_000], ['h', 3_600_000], ['min', 60_000], ['s', 1000], ['ms', 1]];
const unitOf = (ms) => units.find(([, unitMs]) => ms >= unitMs) ?? units.at(-1);

export function duration(ms) {
  const [unit, unitMs] = unitOf(ms);
  return `${threeDigits.format(ms / unitMs)} ${unit}`;
}

// age is coarse, so that it does not flicker.
export function age(ms) {
  const [unit, unitMs] = unitOf(ms);
  return ms < 1000 ? '< 1 s' : `${count(Math.floor(ms / unitMs))} ${unit}`;
}

export const ago = (ms) => (ms < 2000 ? 'just now' : `${age(ms)} ago`);

// localTime is like 2027-01-31 14:05:09.120, in the browser's zone.
export function localTime(ms) {
  if (ms > latestDateMs) return '';
  return new Date(ms - new Date(ms).getTimezoneOffset() * 60_000).toISOString().slice(0, 23).replace('T', ' ');
}

export const clock = (ms) => localTime(ms).slice(11, 19);

// timeOf is the time in an ID, unless its writer chose one that is plainly no time.
export function timeOf(id) {
  const ms = parseInt(id, 10);
  return ms >= 1e11 && ms <= latestDateMs ? ms : null;
}

// idAt reads an ID, a date with or without a time, a time today, or an age such as "15m" or "2 h ago".
export function idAt(input, nowMs) {
  const text = input.trim();
  if (/^\d+(-\d+)?$/.test(text)) return text;
  const [, amount, unit] = text.match(/^-?(\d+(?:\.\d+)?) ?(s|m|min|h|d)(?: ago)?$/i) ?? [];
  const dated = (/^\d\d?:/.test(text) ? `${localTime(nowMs).slice(0, 10)} ${text.replace(/^\d:/, '0$&')}` : text).replace(/^(\d{4}-\d\d-\d\d)$/, '$1 00:00');
  let ms = NaN;
  if (unit) ms = nowMs - amount * units.find(([name]) => name.startsWith(unit.toLowerCase()))[1];
  else if (/^\d{4}-\d\d-\d\d[ T]/.test(dated)) ms = Date.parse(dated.replace(' ', 'T'));
  if (Number.isNaN(ms)) throw new Error(`Give a time such as 14:05, ${localTime(nowMs).slice(0, 16)} or 15m ago, or an entry's ID`);
  return String(Math.max(Math.floor(ms), 0));
}
