// An address is #/page?name=value. Values are bytes, so that any key has one.

const escapeBytes = (bytes) => bytes.replace(/[^\w.:~-]/g, (c) => `%${c.charCodeAt(0).toString(16).padStart(2, '0')}`);
const unescapeBytes = (text) => text.replace(/%([0-9a-f]{2})/gi, (_, hex) => String.fromCharCode(parseInt(hex, 16)));

export function href(page, params = {}) {
  const query = Object.entries(params).filter(([, value]) => value !== undefined).map(([name, value]) => `${name}=${escapeBytes(value)}`);
  return `#/${page}${query.length ? '?' : ''}${query.join('&')}`;
}

export function currentRoute() {
  const [, name, query] = location.hash.match(/^#?\/?([^?]*)\??(.*)$/);
  return { name, params: Object.fromEntries([...query.matchAll(/([^&=]+)=([^&]*)/g)].map(([, key, value]) => [key, unescapeBytes(value)])) };
}

// remember puts a page's own state into the address, for a reload, a link or the way back.
export function remember(changes) {
  const { name, params } = currentRoute();
  history.replaceState(null, '', href(name, { ...params, ...changes }));
}
