// Views describe elements with h, and redraw brings the document into line with them, so that focus
// and selection outlast a refresh. A string only ever becomes a text node or an attribute's value.

const svgTags = new Set(['svg', 'path', 'line', 'circle']);
const described = new WeakMap();
const views = new Map();
let redrawing = false;

export function h(tag, props, ...children) {
  return { tag, props, children: normalize(children) };
}

function normalize(children) {
  return children.flat(Infinity).map((child) => {
    // What is left out keeps its place, so that its neighbours keep their elements.
    if (child === null || child === undefined || child === false) return '';
    return typeof child === 'object' ? child : String(child);
  });
}

export function drawWith(element, view) {
  views.set(element, view);
  patchChildren(element, normalize([view()]));
}

export function redraw() {
  if (redrawing) return;
  redrawing = true;
  queueMicrotask(() => {
    redrawing = false;
    views.forEach((view, element) => drawWith(element, view));
  });
}

function identities(descriptions) {
  let position = 0;
  return descriptions.map((d) => (d.props?.key === undefined ? `${position++} ${d.tag}` : `key ${d.props.key}`));
}

function patchChildren(parent, wanted) {
  const present = [...parent.childNodes];
  const ids = identities(present.map((node) => described.get(node) ?? ''));
  const spare = new Map(ids.map((id, i) => [id, present[i]]));
  const nodes = identities(wanted).map((id, i) => {
    const node = spare.get(id) ?? create(wanted[i]);
    spare.delete(id);
    return patch(node, wanted[i]);
  });
  const kept = new Set(nodes);
  present.forEach((node) => kept.has(node) || node.remove());
  let next = parent.firstChild;
  for (const node of nodes) {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
}

function create({ tag }) {
  if (!tag) return document.createTextNode('');
  return svgTags.has(tag) ? document.createElementNS('http://www.w3.org/2000/svg', tag) : document.createElement(tag);
}

function patch(node, description) {
  const old = described.get(node);
  if (old === description) return node;
  described.set(node, description);
  if (!description.tag) {
    node.data = description;
    return node;
  }
  for (const name of Object.keys({ ...old?.props, ...description.props })) {
    if (description.props[name] !== old?.props[name]) setProp(node, name, description.props[name]);
  }
  patchChildren(node, description.children);
  return node;
}

function setProp(element, name, value) {
  if (name.startsWith('on')) element[name] = value && ((event) => { value(event); redraw(); });
  else if (name === 'style') Object.assign(element.style, value);
  else if (value === false || value === null || value === undefined) element.removeAttribute(name);
  else if (name !== 'key') element.setAttribute(name, value === true ? '' : value);
}
