// Finds streams by name. Each request scans for a moment, so a long search shows its progress and can be left.
import { ask, pause, watch } from '../lib/api.js';
import { decode, textOf, typed } from '../lib/bytes.js';
import { h, redraw } from '../lib/dom.js';
import { ago, count, counted, rate, size, timeOf } from '../lib/format.js';
import { noteStream, rateOf } from '../lib/history.js';
import { href, remember } from '../lib/route.js';
import { shardNames } from '../parts/health.js';
import { empty, failureOf, heading, rowLink, table, trail } from '../parts/widgets.js';

const pageStreams = 50;
const typingMs = 150;
const byName = new Intl.Collator('en', { numeric: true });

// Without a star, the words may be anywhere in a name.
function patternOf(words) {
  const escaped = words.replace(/[\\[\]?]/g, '\\$&');
  return words.includes('*') ? escaped : `*${escaped && `${escaped}*`}`;
}

export const lastAdded = ({ last_id: id, now_ms: nowMs }) => timeOf(id) && ago(nowMs - timeOf(id));
export const shownRate = (key) => (rateOf(key) === null ? null : rate(rateOf(key)));

export function streamsPage({ params, signal }) {
  let words = params.q ?? '', asked = null, found = null, summaries = new Map();
  const typedAtFirst = decode(words);
  const pages = trail('0', () => search.reload());

  async function measure(current) {
    const keys = found?.keys.filter(({ cut }) => !cut).map(({ bytes }) => bytes) ?? [];
    const answers = keys.length ? await ask('summaries', { keys: keys.map(btoa) }, current) : [];
    answers.forEach((summary, i) => summary && noteStream(keys[i], summary));
    summaries = new Map(keys.map((key, i) => [key, answers[i]]));
  }
  const figures = watch(signal, 2000, measure);

  // A stream of just that name is found at once, wherever the scan would reach it.
  async function exactMatch(current) {
    const [summary] = words && pages.isFirst ? await ask('summaries', { keys: [btoa(words)] }, current) : [];
    return summary ? [{ bytes: words }] : [];
  }

  async function scan(current, quietly) {
    const exact = await exactMatch(current);
    const next = { keys: exact, skipped: [], cursor: pages.start, requests: 0, progress: 0 };
    const publish = () => {
      const grown = next.keys.length !== found?.keys.length || next.keys.some(({ bytes }) => !summaries.has(bytes));
      found = { ...next };
      if (grown) figures.reload();
      redraw();
    };
    if (!quietly && exact.length) publish();
    while (!next.done) {
      const { keys, skipped, cursor, progress } = await ask('search', { pattern: btoa(patternOf(words)), cursor: next.cursor }, current);
      const scanned = [...next.keys.slice(exact.length), ...keys.map(textOf).filter(({ bytes }) => !words || bytes !== words || !exact.length)];
      scanned.sort((a, b) => byName.compare(a.bytes, b.bytes));
      Object.assign(next, { keys: [...exact, ...scanned], skipped: [...next.skipped, ...skipped], cursor, progress, requests: next.requests + 1 });
      next.done = cursor === '0' || next.keys.length >= pageStreams;
      if (next.done || !quietly) publish();
    }
  }

  // A search that was cheap, or that missed a shard, is repeated.
  const search = watch(signal, 3000, async (current) => {
    const question = `${pages.start} ${words}`, same = question === asked && Boolean(found?.done);
    if (same && found.requests > 1 && !found.skipped.length) return;
    if (asked !== null && !same) await pause(typingMs, current);
    asked = null;
    await scan(current, same);
    asked = question;
  });

  function oninput(event) {
    words = typed(event.target.value.trim());
    remember({ q: words || undefined });
    pages.reset();
    search.reload();
  }

  const figure = (of) => ({ bytes }) => (summaries.get(bytes) ? of(summaries.get(bytes), bytes) : null);
  const columns = [
    ['Stream', (key) => rowLink(key, href('stream', { key: key.bytes })), 'fill'],
    ['Length', figure((s) => count(s.length)), 'number'],
    ['Size', figure((s) => size(s.bytes)), 'number wide-only'],
    ['Entries/s', figure((_, key) => shownRate(key)), 'number'],
    ['Last entry', figure(lastAdded), 'number wide-only'],
    ['Groups', figure((s) => s.group_count || null), 'number wide-only'],
    ['Shard', figure((s) => s.shard), 'number wide-only'],
  ];

  function results({ keys, skipped, done }) {
    const nothing = words || !pages.isFirst || skipped.length
      ? empty('No streams found', 'Names are matched by case. * stands for anything, and \\xNN for a byte.')
      : empty('No streams yet', h('code', {}, "redis-cli XADD orders '*' item book"), ' makes one, and ', h('code', {}, 'braid dev --demo'), ' runs a sample workflow.');
    return [
      skipped.length > 0 && h('p', { class: 'problem' }, `${shardNames(skipped)} could not be searched, for want of a leader.`),
      keys.length ? table('Streams', columns, keys, ({ bytes }) => bytes) : done && nothing,
    ];
  }

  const position = ({ keys, done, progress }) => (done ? counted(keys.length, 'stream') : `Searching, ${Math.floor(100 * progress)}%`);
  return {
    title: 'Streams',
    section: 'streams',
    view: () => [
      heading({ title: 'Streams' }),
      h('section', { class: 'card' },
        h('div', { class: 'toolbar' },
          h('input', {
            type: 'search', value: typedAtFirst, oninput, 'data-key': '/', 'aria-label': 'Search streams', placeholder: 'Search by name, or orders:*', autocomplete: 'off', spellcheck: 'false',
          }),
          found && pages.view(position(found), found.done && found.cursor !== '0' && found.cursor)),
        found && !found.done && h('div', { class: 'progress' }, h('i', { style: { width: `${100 * found.progress}%` } })),
        failureOf(search),
        found ? results(found) : !search.error && h('p', { class: 'loading' }, 'Loading…')),
    ],
  };
}
