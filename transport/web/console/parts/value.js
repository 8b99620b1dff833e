// Shows a value in full: JSON indented, binary as a hex dump, and anything else as it is.
import { decode, hex, isBinary, shown, visible, wholeCharacters } from '../lib/bytes.js';
import { h } from '../lib/dom.js';

const maxIndent = 24;
const maxColouredTokens = 20_000;
const jsonToken = /"[^"\\]*(?:\\.[^"\\]*)*"(?:\s*:)?|\{\s*\}|\[\s*\]|[{}[\],]|[^\s{}[\],"]+/g;

function isStructured(text) {
  try {
    return /^\s*[{[]/.test(text) && Boolean(JSON.parse(text));
  } catch {
    return false;
  }
}

// Tokens are copied and not parsed, so long numbers and repeated names stay as they were written.
function indented(text) {
  let depth = 0;
  const newLine = () => `\n${'  '.repeat(Math.min(depth, maxIndent))}`;
  const tokens = text.match(jsonToken);
  const coloured = (kind, token) => (tokens.length > maxColouredTokens ? token : h('span', { class: kind }, visible(token)));
  const parts = tokens.flatMap((token) => {
    if (token === ',') return token + newLine();
    if (token === '{' || token === '[') return (depth++, token + newLine());
    if (token === '}' || token === ']') return (depth--, newLine() + token);
    if (token.endsWith(':')) return [coloured('json-name', token.slice(0, -1).trimEnd()), ': '];
    if (token[0] === '{' || token[0] === '[') return token[0] + token.at(-1);
    return coloured(token[0] === '"' ? 'json-string' : 'json-literal', token);
  });
  return tokens.length > maxColouredTokens ? visible(parts.join(''), '\n') : parts;
}

function hexDump(bytes) {
  return bytes.match(/[^]{1,16}/g).map((row, i) => {
    const codes = Array.from(row, (byte) => hex(byte.charCodeAt(0))).join(' ');
    return `${hex(16 * i, 6)}  ${codes.padEnd(47)}  ${row.replace(/[^ -~]/g, '.')}`;
  }).join('\n');
}

export function wholeValue(value) {
  const bytes = wholeCharacters(value);
  if (bytes === '') return shown(bytes);
  if (isBinary(bytes)) return h('pre', { class: 'hex', tabindex: 0 }, hexDump(value.bytes));
  const text = decode(bytes);
  return h('pre', {}, !value.cut && isStructured(text) ? indented(text) : visible(text, '\n\t'));
}
