// A key presses the control that has it in data-key. j and k move between those with data-row.
import { h } from '../lib/dom.js';
import { closeDialog, openDialog } from './dialog.js';

const shortcuts = [
  [['1', '2', '3'], 'Cluster, streams, groups'],
  [['/'], 'Search, or jump to a time'],
  [['j', 'k'], 'Next and previous row'],
  [['Enter'], 'Open the row'],
  [['[', ']'], 'Previous and next page'],
  [['l'], 'Live tail'],
  [['t'], 'Light or dark'],
  [['Esc'], 'Leave a field or a dialog'],
];

export function showKeys() {
  openDialog('Keyboard shortcuts', () => [
    h('dl', { class: 'shortcuts' }, shortcuts.map(([keys, effect]) => [h('dt', {}, keys.map((key) => h('kbd', {}, key))), h('dd', {}, effect)])),
    h('footer', {}, h('button', { onclick: closeDialog }, 'Close')),
  ]);
}

function step(by) {
  const rows = [...document.querySelectorAll('[data-row]')];
  const at = rows.findIndex((row) => row === document.activeElement);
  rows[at < 0 ? 0 : at + by]?.focus();
}

function press(event) {
  const { key, target } = event;
  if (event.ctrlKey || event.metaKey || event.altKey || target.closest('dialog[open]')) return;
  if (target.matches('input')) {
    if (key === 'ArrowDown') step(1);
    else if (key === 'Escape') target.blur();
    else return;
  } else if (key === 'j' || key === 'k') {
    step(key === 'j' ? 1 : -1);
  } else if (target.matches('[data-row]') && (key === 'ArrowDown' || key === 'ArrowUp')) {
    step(key === 'ArrowDown' ? 1 : -1);
  } else {
    const control = document.querySelector(`[data-key="${CSS.escape(key)}"]`);
    if (!control) return;
    if (control.matches('input')) control.focus();
    else control.click();
  }
  event.preventDefault();
}

export const listenToKeys = () => addEventListener('keydown', press);
