// An entry's fields: on one line, or in full, with a way to fetch what was cut.
import { ask } from '../lib/api.js';
import { isBinary, shownText, textOf, wholeCharacters } from '../lib/bytes.js';
import { h, redraw } from '../lib/dom.js';
import { counted, size } from '../lib/format.js';
import { wholeValue } from './value.js';
import { faint, problem } from './widgets.js';

const shortBinaryBytes = 8;

function glimpse(value) {
  return value.size > shortBinaryBytes && isBinary(wholeCharacters(value)) ? h('span', { class: 'escape' }, `binary, ${size(value.size)}`) : shownText(value);
}

// fieldLine leaves out the last few fields if asked to.
export function fieldLine({ fields, field_count: total }, omitted = 0) {
  const listed = fields.slice(0, total - omitted);
  return h('span', { class: 'fields' },
    listed.map(({ name, value }) => h('span', {}, faint(shownText(textOf(name))), ' ', glimpse(textOf(value)), ' ')),
    total - omitted > listed.length && faint(`+${total - omitted - listed.length}`));
}

// fieldList starts to fetch an entry's fields, and returns their view.
export function fieldList(key, { id, field_count: total }, signal) {
  const items = []; // names and values in turn
  let failure = null, busy = false;

  async function extend(query, take) {
    if (busy) return;
    busy = true;
    failure = await ask('inspect', { key: btoa(key), ...query }, signal).then(take).then(() => null, (error) => error);
    busy = false;
    redraw();
  }
  const rendered = (text) => ({ ...text, view: wholeValue(text) });
  const moreFields = () => extend({ fields: { id, first: items.length / 2 } }, ({ fields = [] }) => {
    items.push(...fields.flatMap(({ name, value }) => [name, value]).map(textOf).map(rendered));
  });
  const moreOf = (item) => extend({ piece: { id, item, offset: items[item].bytes.length } }, ({ piece }) => {
    const bytes = items[item].bytes + atob(piece);
    items[item] = rendered({ bytes, size: items[item].size, cut: bytes.length < items[item].size });
  });
  const more = (text, label, onclick) => h('p', { class: 'more' }, faint(text), h('button', { onclick }, label));

  function item(text, i) {
    const rest = text.cut && more(`${size(text.bytes.length)} of ${size(text.size)}`, 'Show more', () => moreOf(i));
    return i % 2 ? h('dd', {}, text.view, rest) : h('dt', {}, shownText(text), rest);
  }
  moreFields();
  return () => h('div', { class: 'detail' },
    h('dl', {}, items.map(item)),
    items.length > 0 && items.length / 2 < total && more(`${items.length / 2} of ${counted(total, 'field')}`, 'Show more fields', moreFields),
    problem(failure));
}
