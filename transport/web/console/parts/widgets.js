// The small pieces that pages are made of.
import { NodeSilent } from '../lib/api.js';
import { shownText } from '../lib/bytes.js';
import { h } from '../lib/dom.js';
import { compact, count } from '../lib/format.js';
import { remember } from '../lib/route.js';

export const none = h('span', { class: 'faint' }, '–');
export const faint = (...text) => h('span', { class: 'faint' }, text);
export const dot = (tone) => h('i', { class: `dot ${tone}` });
export const empty = (title, ...hint) => h('div', { class: 'empty' }, h('strong', {}, title), h('p', {}, hint));
export const footnote = (...text) => h('p', { class: 'footnote' }, text);
export const sentence = (text) => `${text.charAt(0).toUpperCase()}${text.slice(1)}.`;
export const problem = (error) => error && h('p', { class: 'problem', role: 'alert' }, sentence(error.message));

export function heading({ trail = [], title, about, action }) {
  return h('div', { class: 'heading' },
    h('h1', {}, trail.map((step) => [step, h('span', { class: 'slash' }, '/')]), title),
    action,
    about && h('p', { class: 'about' }, about));
}

export function card(title, aside, ...content) {
  return h('section', { class: 'card' }, h('header', {}, h('h2', {}, title), aside), content);
}

const figure = (value) => (typeof value === 'number' ? count(value) : value ?? none);

export function tiles(...figures) {
  return h('dl', { class: 'tiles' }, figures.map(([label, value, tone]) => h('div', {}, h('dt', {}, label), h('dd', { class: tone }, figure(value)))));
}

// A column is its heading, a function that makes its cell of a row, and its class.
export function table(name, columns, rows, keyOf) {
  return h('div', { class: 'scroll' }, h('table', { 'aria-label': name },
    h('thead', {}, h('tr', {}, columns.map(([label, , kind]) => h('th', { class: kind, scope: 'col' }, label)))),
    h('tbody', {}, rows.map((row) => h('tr', { key: keyOf(row) }, columns.map(([, cell, kind]) => h('td', { class: kind }, cell(row) ?? none)))))));
}

// rowLink is a name that j and k stop at. One that was cut leads nowhere.
export function rowLink(text, target) {
  return text.cut ? shownText(text) : h('a', { href: target, 'data-row': true }, shownText(text));
}

// A failure that the banner explains is not repeated.
export const failureOf = ({ error }) => !(error instanceof NodeSilent) && problem(error);

// loaded shows what has been watched once it is there, under its failure if it has one.
export function loaded(watched, view) {
  const waiting = watched.value === undefined;
  return [failureOf(watched), waiting ? !watched.error && h('p', { class: 'loading' }, 'Loading…') : view(watched.value)];
}

// pager takes a button's label and action for each direction. Without an action it is disabled.
export function pager(position, [backLabel, back], [onLabel, on]) {
  // A button that is really disabled would lose the focus.
  const button = (label, onclick, key) => h('button', { onclick: onclick || null, 'aria-disabled': !onclick && 'true', 'data-key': key }, label);
  return h('div', { class: 'pager' }, faint(position), (back || on) && [button(backLabel, back, '['), button(onLabel, on, ']')]);
}

// trail pages through a list that only says where its next page starts.
export function trail(first, onMove) {
  let starts = [first];
  const move = (next) => () => {
    starts = next;
    onMove();
  };
  return {
    get start() { return starts.at(-1); },
    get isFirst() { return starts.length === 1; },
    reset() { starts = [first]; },
    view: (position, next) => pager(position, ['Previous', starts.length > 1 && move(starts.slice(0, -1))], ['Next', next && move([...starts, next])]),
  };
}

export function choices(label, options, chosen, choose, kind = 'segments') {
  return h('div', { class: kind, role: 'group', 'aria-label': label }, options.map(([value, ...text]) =>
    h('button', { type: 'button', 'aria-pressed': String(value === chosen), onclick: () => choose(value) }, text)));
}

// tabs starts only the chosen one of openers, each of which takes a signal and returns a view.
export function tabs(signal, wanted, openers) {
  let chosen, view, leave;
  function choose(name) {
    leave?.abort();
    leave = new AbortController();
    [chosen, view] = [name, openers[name](AbortSignal.any([signal, leave.signal]))];
  }
  choose(Object.hasOwn(openers, wanted) ? wanted : Object.keys(openers)[0]);
  const change = (name) => {
    choose(name);
    remember({ tab: name });
  };
  return (...labels) => h('section', { class: 'card' },
    choices('Views', labels.map(([name, label, total]) => [name, label, Boolean(total) && h('span', { class: 'total' }, compact(total))]), chosen, change, 'tabs'),
    h('div', { key: chosen }, view()));
}
