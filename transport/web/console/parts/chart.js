// Line charts over time, and bars.
import { h } from '../lib/dom.js';
import { clock, compact, count } from '../lib/format.js';
import { card, none } from './widgets.js';

const minSpanMs = 30_000;
// A line breaks where nothing was seen for this long.
const maxGapMs = 15_000;
const pointed = new Map(); // how far across a chart the pointer is, by its title

function ceiling(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return power * [1, 2, 3, 4, 6, 8, 10].find((step) => step * power >= value && (step !== 3 || power !== 1));
}

function scales(points, lines, least) {
  const toMs = points.at(-1)?.ms ?? Date.now();
  const fromMs = Math.min(points[0]?.ms ?? toMs, toMs - minSpanMs);
  const top = ceiling(Math.max(least, ...lines.flatMap(({ of }) => points.map((point) => of(point) ?? 0))));
  return { fromMs, toMs, top, x: (ms) => (100 * (ms - fromMs) / (toMs - fromMs)).toFixed(2), y: (value) => (100 - 100 * value / top).toFixed(2) };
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
export function lineChart(title, points, lines, { format = count, axis = compact, least = 2 } = {}) {
  const scale = scales(points, lines, least);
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
    h('div', { class: 'values', 'aria-hidden': 'true' }, [scale.top, scale.top / 2, 0].map((value) => h('span', {}, value ? axis(value) : 0))),
    canvas({ role: 'img', 'aria-label': `${title} over time`, onpointermove, onpointerleave: () => pointed.delete(title) },
      [0, 50, 100].map((y) => h('line', { class: 'rule', x1: 0, x2: 100, y1: y, y2: y })),
      lines.map((line, i) => strokes(points, line, scale, i)).reverse(),
      picked && h('line', { class: 'cursor', x1: scale.x(picked.ms), x2: scale.x(picked.ms), y1: 0, y2: 100 })),
    h('div', { class: 'times', 'aria-hidden': 'true' }, times.map((ms) => h('span', {}, ms && clock(ms))))));
}

export function sparkline(points, of) {
  const line = { of, filled: true };
  return canvas({ class: 'sparkline', 'aria-hidden': 'true' }, strokes(points, line, scales(points, [line], 2), 0));
}

export function bars(rows) {
  const most = Math.max(1, ...rows.map(([, value]) => value));
  return h('dl', { class: 'bars' }, rows.map(([label, value]) => [
    h('dt', {}, label),
    h('dd', {}, h('span', { class: 'track' }, value > 0 && h('i', { style: { width: `${100 * value / most}%` } })), h('span', { class: !value && 'faint' }, count(value))),
  ]));
}
