import { UserError } from "../../lib/base/errors.ts";
import { clip } from "../../lib/base/terminal_text.ts";

export type Pair = readonly [key: string, value: string];

/** Where the quoted run that opens at `start` closes, or -1. */
function closingQuote(text: string, start: number): number {
  for (let at = start + 1; at < text.length; at++) {
    if (text[at] === text[start]) return at;
    if (text[at] === "\\" && text[start] === '"') at++;
  }
  return -1;
}

/** Reads and unquotes the word at `start`. `open` is true if a quote or escape is unfinished. */
function readWord(text: string, start: number): { word: string; end: number; open: boolean } {
  let word = "";
  let at = start;
  for (; at < text.length && !/[ \t\r\n]/.test(text[at]!); at++) {
    const character = text[at];
    if (character === "'" || character === '"') {
      const close = closingQuote(text, at);
      if (close < 0) return { word, end: text.length, open: true };
      const inner = text.slice(at + 1, close);
      word += character === '"' ? inner.replace(/\\(["\\])/g, "$1") : inner;
      at = close;
    } else if (character !== "\\") word += character;
    else if (++at < text.length) word += text[at];
    else return { word, end: at, open: true };
  }
  return { word, end: at, open: false };
}

/**
 * Splits `key=value` pairs at spaces and lines; `#` starts a comment. Unless the text is `whole`,
 * a last pair that more text could extend is returned as `rest`.
 */
export function splitPairs(text: string, whole: boolean): { pairs: Pair[]; rest: string } {
  const pairs: Pair[] = [];
  for (let at = 0; at < text.length; at++) {
    if (/[ \t\r\n]/.test(text[at]!)) continue;
    if (text[at] === "#") {
      const end = text.indexOf("\n", at);
      if (end < 0) return { pairs, rest: whole ? "" : "#" };
      at = end;
      continue;
    }
    const { word, end, open } = readWord(text, at);
    if (end === text.length && !whole) return { pairs, rest: text.slice(at) };
    const shown = JSON.stringify(clip(text.slice(at, end).trimEnd(), 60));
    if (open) throw new UserError(`${shown} has an open quote; close it`);
    const equals = word.indexOf("=");
    if (equals < 1) throw new UserError(`${shown} is not KEY=VALUE; quote a value with spaces`);
    pairs.push([word.slice(0, equals), word.slice(equals + 1)]);
    at = end;
  }
  return { pairs, rest: "" };
}
