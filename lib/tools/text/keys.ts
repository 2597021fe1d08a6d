/** Finds the keys in a text. Tools never hold a key, only the function that redacts them. */
import { Buffer } from "node:buffer";

export type Redact = (text: string) => string;

/** What a `Redact` puts in place of each key. */
export const KEY_STAND_IN = "[key]";
/** How much must be at hand on each side of a cut to recognise a key that lies across it. */
export const KEY_MARGIN = 512;

export interface Span {
  readonly start: number;
  readonly end: number;
}

/** Where `redact` replaces parts of `text`, in order. */
export function keysIn(text: string, redact?: Redact): Span[] {
  const shown = redact?.(text) ?? text;
  if (!redact || shown === text) return [];
  const [first = "", ...gaps] = shown.split(KEY_STAND_IN);
  const keys: Span[] = [];
  let start = first.length;
  for (const gap of gaps) {
    // One key may begin another, so the longest text that becomes a single stand-in is the key.
    let end = Math.min(text.indexOf("\n", start) >>> 0, text.length, start + 4 * KEY_MARGIN);
    if (text.startsWith(KEY_STAND_IN, start)) end = start + KEY_STAND_IN.length;
    else {
      while (end > start && redact(text.slice(start, end)) !== KEY_STAND_IN) end--;
      if (end === start) throw new Error("The text holds a key that cannot be located; use bash.");
      keys.push({ start, end });
    }
    start = end + gap.length;
  }
  return keys;
}

/**
 * The key that a cut of `bytes` at `at` would split, or else the empty span at `at`. Cut at either
 * of its ends, since half a key would escape redaction.
 */
export function keyAcross(bytes: Uint8Array, at: number, redact?: Redact): Span {
  const from = Math.max(at - KEY_MARGIN, 0);
  const near = Buffer.from(bytes.subarray(from, at + KEY_MARGIN)).toString("latin1");
  const key = keysIn(near, redact).find(({ start, end }) => from + start < at && at < from + end);
  return key ? { start: from + key.start, end: from + key.end } : { start: at, end: at };
}
