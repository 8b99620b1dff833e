// The theme follows the system, until the user picks the other one.
import { h } from '../lib/dom.js';

const root = document.documentElement;
const system = () => (matchMedia('(prefers-color-scheme: dark)').matches ? 'dark' : 'light');

function stored(action) {
  try {
    return action(localStorage);
  } catch {
    return null; // the browser keeps no site data
  }
}

root.dataset.theme = stored((storage) => storage.getItem('theme')) ?? '';

function toggle() {
  const wanted = (root.dataset.theme || system()) === 'dark' ? 'light' : 'dark';
  root.dataset.theme = wanted === system() ? '' : wanted;
  stored((storage) => storage.setItem('theme', root.dataset.theme));
}

export function themeButton() {
  return h('button', { class: 'icon', 'data-key': 't', 'aria-label': 'Light or dark', title: 'Light or dark', onclick: toggle },
    h('svg', { viewBox: '0 0 16 16', 'aria-hidden': 'true' },
      h('circle', { cx: 8, cy: 8, r: 6.25, fill: 'none', stroke: 'currentColor', 'stroke-width': 1.5 }),
      h('path', { d: 'M8 2a6 6 0 0 1 0 12z', fill: 'currentColor' })));
}
