// Asks before an action, and says afterwards what it did.
import { NodeSilent } from '../lib/api.js';
import { drawWith, h, redraw } from '../lib/dom.js';
import { problem } from './widgets.js';

const element = document.getElementById('dialog');
let message = null, fading, opened = 0;

export const closeDialog = () => element.close();

export function openDialog(title, view) {
  const key = ++opened;
  drawWith(element, () => h('div', { key }, h('h2', { id: 'dialog-title' }, title), view()));
  element.showModal();
}

// askFirst runs act only once its button is pressed. act returns what to tell the user.
export function askFirst({ title, body, verb, ready = () => true, act }) {
  let busy = false, failure = null;
  async function onsubmit(event) {
    event.preventDefault();
    if (busy || !ready()) return;
    busy = true;
    const asked = opened;
    try {
      tell(await act());
      if (asked === opened) closeDialog();
    } catch (error) {
      failure = error instanceof NodeSilent ? new Error('No answer came, so this may or may not have happened') : error;
      if (asked !== opened || !element.open) tell(problem(failure));
    }
    busy = false;
    redraw();
  }
  openDialog(title, () => h('form', { onsubmit }, body(), problem(failure), h('footer', {},
    h('button', { type: 'button', autofocus: true, onclick: closeDialog }, 'Cancel'),
    h('button', { class: 'primary', 'aria-disabled': (busy || !ready()) && 'true' }, verb))));
}

function tell(text) {
  message = text;
  clearTimeout(fading);
  fading = setTimeout(() => {
    message = null;
    redraw();
  }, 8000);
}

export const notice = () => h('div', { class: 'notice', role: 'status' }, message && h('div', {}, message));
