// Asks the node, once or again and again.
import { redraw } from './dom.js';

export class NodeSilent extends Error {
  message = 'This node does not answer';
}

export async function ask(question, details, signal) {
  const patience = AbortSignal.timeout(15_000);
  let response, body;
  try {
    // An address may have a password in it, which fetch would refuse.
    response = await fetch(new URL(`api/${question}`, location.origin + location.pathname), {
      method: 'POST', headers: { 'Content-Type': 'application/json' }, body: JSON.stringify(details),
      signal: signal ? AbortSignal.any([signal, patience]) : patience,
    });
    body = await response.text();
  } catch {
    throw new NodeSilent();
  }
  if (!response.ok) throw new Error(body.trim());
  return JSON.parse(body);
}

export function pause(ms, signal) {
  return new Promise((resolve) => {
    const end = () => {
      clearTimeout(timer);
      signal.removeEventListener('abort', end);
      resolve();
    };
    const timer = setTimeout(end, ms);
    signal.addEventListener('abort', end);
  });
}

// watch keeps the value that load gives up to date until signal ends, and rests while the tab is hidden.
// A failure keeps the last value. reload drops what is under way, and starts again.
export function watch(signal, everyMs, load) {
  let round;
  const watched = {
    value: undefined,
    error: null,
    reload() {
      round?.abort();
      round = new AbortController();
      poll(AbortSignal.any([signal, round.signal]));
    },
  };
  async function poll(current) {
    await null; // the caller may still be setting up what load uses
    for (let first = true; !current.aborted; first = false) {
      if (first || !document.hidden) {
        const outcome = await load(current).then((value) => ({ value, error: null }), (error) => ({ error }));
        if (current.aborted) return;
        Object.assign(watched, outcome);
        redraw();
      }
      await pause(everyMs, current);
    }
  }
  watched.reload();
  return watched;
}
