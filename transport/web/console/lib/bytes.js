// Keys, fields and values are held as bytes: strings with one character for each byte, as atob gives.
import { h } from './dom.js';

const decoder = new TextDecoder('utf-8', { ignoreBOM: true });
const utf8Run = /((?:[\x00-\x7f]|[\xc2-\xdf][\x80-\xbf]|(?:\xe0[\xa0-\xbf]|[\xe1-\xec\xee\xef][\x80-\xbf]|\xed[\x80-\x9f]|(?:\xf0[\x90-\xbf]|[\xf1-\xf3][\x80-\xbf]|\xf4[\x80-\x8f])[\x80-\xbf])[\x80-\xbf]){1,4096})|[^]/g;
const cutCharacter = /(?:[\xc2-\xf4]|[\xe0-\xf4][\x80-\xbf]|[\xf0-\xf4][\x80-\xbf]{2})$/;
// These could hide, or reorder their neighbours.
const unseen = /([\p{Cc}\p{Cf}\p{Zl}\p{Zp}])/u;
const named = new Map([['\n', '\\n'], ['\r', '\\r'], ['\t', '\\t']]);

export const hex = (code, digits = 2) => code.toString(16).padStart(digits, '0');

// textOf takes the node's form of a name or value: its start, and its whole size.
export function textOf({ head, size }) {
  const bytes = atob(head);
  return { bytes, size, cut: bytes.length < size };
}

export const decode = (bytes) => decoder.decode(Uint8Array.from(bytes, (c) => c.charCodeAt(0)));

// typed encodes what a person has typed, in which \xNN stands for one byte.
export function typed(text) {
  const encoded = Array.from(new TextEncoder().encode(text), (code) => String.fromCharCode(code)).join('');
  return encoded.replace(/\\x([0-9a-f]{2})/gi, (_, digits) => String.fromCharCode(parseInt(digits, 16)));
}

// wholeCharacters drops a character that a cut has halved.
export const wholeCharacters = ({ bytes, cut }) => (cut ? bytes.slice(0, -3) + bytes.slice(-3).replace(cutCharacter, '') : bytes);

export function isBinary(bytes) {
  if (/[\x00-\x08\x0e-\x1a\x1c-\x1f]/.test(bytes)) return true;
  for (const [, valid] of bytes.matchAll(utf8Run)) if (!valid) return true;
  return false;
}

function escapeCharacter(character) {
  const code = character.codePointAt(0);
  return named.get(character) ?? (code < 0x80 ? `\\x${hex(code)}` : `\\u{${hex(code)}}`);
}

const marked = (escape) => h('span', { class: 'escape' }, escape);

// visible gives text with marked escapes for what cannot be seen, apart from the characters in kept.
export function visible(text, kept = '', mark = marked) {
  const parts = [''];
  text.split(unseen).forEach((part, i) => {
    if (i % 2 && !kept.includes(part)) parts.push(mark(escapeCharacter(part)), '');
    else parts[parts.length - 1] += part;
  });
  return parts;
}

function pieces(bytes, mark) {
  return [...bytes.matchAll(utf8Run)].flatMap(([byte, valid]) => (valid ? visible(decode(valid), '', mark) : mark(`\\x${hex(byte.charCodeAt(0))}`)));
}

// plain is bytes on one line, for where there can be no marks.
export const plain = (bytes) => pieces(bytes, (escape) => escape).join('');

// shown is bytes on one line.
export function shown(bytes) {
  return h('bdi', { class: 'bytes' }, bytes === '' ? marked('(empty)') : pieces(bytes, marked));
}

export const shownText = (text) => [shown(wholeCharacters(text)), text.cut && marked('…')];
