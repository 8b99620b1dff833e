// Line charts over time, and bars.
import { h } from '../lib/dom.js';
import { clock, compact, count } from '../lib/format.js';
import { card, none } from './widgets.js';

const minSpanMs = 30_000;
// A line breaks where nothing was seen for this long.
const maxGapMs = 15_000;
const pointed = new Map(); // how far across a chart the pointer is, by its title

// An axis has the values of its rules from the top down, and gives the height of a value from 0 to 1.
function linearAxis(values) {
  const most = Math.max(2, ...values), power = 10 ** Math.floor(Math.log10(most));
  const top = power * [1, 2, 3, 4, 6, 8, 10].find((step) => step * power >= most && (step * power) % 2 === 0);
  return { rules: [top, top / 2, 0], height: (value) => value / top };
}

// On this one, a single slow second does not flatten all the others.
export function logarithmicAxis(values) {
  const high = Math.ceil(Math.log10(Math.max(10, ...values))), low = -1;
  const rules = Array.from({ length: high - low + 1 }, (_, i) => 10 ** (high - i));
  return { rules, height: (value) => Math.max(Math.log10(value) - low, 0) / (high - low) };
}

function scales(points, lines, axisOf) {
  const toMs = points.at(-1)?.ms ?? Date.now();
  const fromMs = Math.min(points[0]?.ms ?? toMs, toMs - minSpanMs);
  const { rules, height } = axisOf(lines.flatMap(({ of }) => points.map((point) => of(point) ?? 0)));
  return { fromMs, toMs, rules, x: (ms) => (100 * (ms - fromMs) / (toMs - fromMs)).toFixed(2), y: (value) => (100 - 100 * height(value)).toFixed(2) };
}

function strokes(points, { of, filled }, { x, y }, series) {
  const stretches = [];
  let lastMs = -Infinity;
  for (const point of points.filter((each) => of(each) !== null)) {
    if (point.ms - lastMs > maxGapMs) stretches.push([]);
    stretches.at(-1).push([x(point.ms), y(of(point))]);
    lastMs = point.ms;
  }
  return [
    filled && h('path', { class: `area series-${series}`, d: stretches.map((s) => `M${s[0][0]},100L${s.join(' ')}V100z`).join('') }),
    h('path', { class: `stroke series-${series}`, d: stretches.map((s) => `M${s.join(' ')}h0`).join('') }),
  ];
}

const canvas = (props, ...content) => h('svg', { viewBox: '0 0 100 100', preserveAspectRatio: 'none', ...props }, content);

// Points have ms. A line has a label, and a function "of" that gives its value at a point, or null.
export function lineChart(title, points, lines, { format = count, ruleLabel = compact, axis = linearAxis } = {}) {
  const scale = scales(points, lines, axis);
  const pointedMs = scale.fromMs + pointed.get(title) * (scale.toMs - scale.fromMs);
  const picked = pointed.has(title) && points.length ? points.reduce((a, b) => (Math.abs(b.ms - pointedMs) < Math.abs(a.ms - pointedMs) ? b : a)) : null;
  const read = picked ?? points.at(-1);
  const legend = h('ul', { class: 'legend' }, lines.map(({ label, of }, i) =>
    h('li', {}, h('i', { class: `dot series-${i}` }), label, h('b', {}, read && of(read) !== null ? format(of(read)) : none))));
  function onpointermove({ clientX, currentTarget }) {
    const { left, width } = currentTarget.getBoundingClientRect();
    pointed.set(title, (clientX - left) / width);
  }
  const times = picked ? [null, picked.ms, null] : [scale.fromMs, (scale.fromMs + scale.toMs) / 2, scale.toMs];
  return card(title, legend, h('div', { class: 'chart' },
    h('div', { class: 'values', 'aria-hidden': 'true' }, scale.rules.map((value) => h('span', {}, ruleLabel(value)))),
    canvas({ role: 'img', 'aria-label': `${title} over time`, onpointermove, onpointerleave: () => pointed.delete(title) },
      scale.rules.map(scale.y).map((y) => h('line', { class: 'rule', x1: 0, x2: 100, y1: y, y2: y })),
      lines.map((line, i) => strokes(points, line, scale, i)).reverse(),
      picked && h('line', { class: 'cursor', x1: scale.x(picked.ms), x2: scale.x(picked.ms), y1: 0, y2: 100 })),
    h('div', { class: 'times', 'aria-hidden': 'true' }, times.map((ms) => h('span', {}, ms && clock(ms))))));
}

export function sparkline(points, of) {
  const line = { of, filled: true };
  return canvas({ class: 'sparkline', 'aria-hidden': 'true' }, strokes(points, line, scales(points, [line], linearAxis), 0));
}

export function bars(rows) {
  const most = Math.max(1, ...rows.map(([, value]) => value));
  return h('dl', { class: 'bars' }, rows.map(([label, value]) => [
    h('dt', {}, label),
    h('dd', {}, h('span', { class: 'track' }, value > 0 && h('i', { style: { width: `${100 * value / most}%` } })), h('span', { class: !value && 'faint' }, count(value))),
  ]));
}
