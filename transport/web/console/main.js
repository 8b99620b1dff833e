// Shows the page that the address names, inside the frame that all pages share.
import { drawWith, h, redraw } from './lib/dom.js';
import { ask, watch } from './lib/api.js';
import { currentRoute, href } from './lib/route.js';
import { watchCensus } from './parts/census.js';
import { closeDialog, notice } from './parts/dialog.js';
import { healthBadge, healthBanner } from './parts/health.js';
import { listenToKeys, showKeys } from './parts/keyboard.js';
import { themeButton } from './parts/theme.js';
import { clusterPage } from './pages/cluster.js';
import { groupPage } from './pages/group.js';
import { groupsPage } from './pages/groups.js';
import { streamPage } from './pages/stream.js';
import { streamsPage } from './pages/streams.js';

const pages = new Map(Object.entries({ cluster: clusterPage, streams: streamsPage, stream: streamPage, groups: groupsPage, group: groupPage }));
const sections = [['cluster', 'Cluster'], ['streams', 'Streams'], ['groups', 'Groups']];

const always = new AbortController().signal;
const status = watch(always, 2000, (signal) => ask('status', {}, signal));
watchCensus(always, status, 10_000); // so that the history of lag has no holes for other pages
let page, leave, visits = 0;

function open() {
  leave?.abort();
  leave = new AbortController();
  closeDialog();
  const { name, params } = currentRoute();
  page = (pages.get(name) ?? clusterPage)({ params, status, signal: leave.signal });
  document.title = `${page.title} · Braid`;
  visits++;
  redraw();
}

const focusPage = () => document.querySelector('main').focus({ preventScroll: true });

function frame() {
  return [
    h('button', { class: 'skip', onclick: focusPage }, 'Skip to the page'),
    h('header', { class: 'top' }, h('div', { class: 'column' },
      h('a', { class: 'brand', href: href('cluster'), 'aria-label': 'Braid' }, h('img', { src: 'icon.svg', alt: '' }), h('span', {}, 'Braid')),
      h('nav', { 'aria-label': 'Sections' }, sections.map(([name, label], i) =>
        h('a', { href: href(name), 'aria-current': page.section === name && 'page', 'data-key': i + 1 }, label))),
      healthBadge(status),
      themeButton(),
      h('button', { class: 'icon wide-only', 'data-key': '?', 'aria-label': 'Keyboard shortcuts', title: 'Keyboard shortcuts', onclick: showKeys }, '?'))),
    h('main', { class: 'column', tabindex: -1 }, healthBanner(status), h('div', { class: 'page', key: visits }, page.view())),
    notice(),
  ];
}

addEventListener('hashchange', () => {
  open();
  scrollTo(0, 0);
  focusPage();
});
listenToKeys();
open();
drawWith(document.getElementById('app'), frame);
