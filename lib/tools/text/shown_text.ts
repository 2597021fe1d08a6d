/** A file as the model sees it, with what is needed to give back the bytes that it does not see. */
import { Buffer, isUtf8 } from "node:buffer";
import { toBytes, toText } from "../../base/bytes.ts";
import { KEY_STAND_IN, keysIn, type Redact } from "./keys.ts";

/** What a decoder puts in place of bytes that are not UTF-8. */
export const STRAY_STAND_IN = "\ufffd";
const BOM = toBytes("\ufeff");

/** A stand-in at index `at` of a text, and the bytes that it hides. */
export interface Hidden {
  readonly at: number;
  readonly standIn: string;
  readonly bytes: Uint8Array;
}

export interface ShownText {
  readonly hasBom: boolean;
  /** Without the BOM, and with the file's own line ends. */
  readonly text: string;
  /** In order. */
  readonly hidden: readonly Hidden[];
}

const TAIL = "[\\x80-\\xbf]";
const START_OF_3 = `(?:\\xe0[\\xa0-\\xbf]|[\\xe1-\\xec\\xee\\xef]${TAIL}|\\xed[\\x80-\\x9f])`;
const START_OF_4 = `(?:\\xf0[\\x90-\\xbf]|[\\xf1-\\xf3]${TAIL}|\\xf4[\\x80-\\x8f])`;
/** A whole character beyond ASCII, or else, captured, the bytes that decode as one U+FFFD. */
const SEQUENCE = new RegExp(
  `[\\xc2-\\xdf]${TAIL}|${START_OF_3}${TAIL}|${START_OF_4}${TAIL}{2}|` +
    `(${START_OF_3}|${START_OF_4}${TAIL}?|[\\x80-\\xff])`,
  "g",
);

function straysIn(bytes: Uint8Array): Hidden[] {
  if (isUtf8(bytes)) return [];
  const strays: Hidden[] = [];
  let shortening = 0;
  for (const match of Buffer.from(bytes).toString("latin1").matchAll(SEQUENCE)) {
    const { index, 0: { length }, 1: stray } = match;
    if (stray) {
      const own = bytes.subarray(index, index + length);
      strays.push({ at: index - shortening, standIn: STRAY_STAND_IN, bytes: own });
    }
    shortening += length - (length === 4 ? 2 : 1);
  }
  return strays;
}

export function shownTextOf(file: Uint8Array, redact?: Redact): ShownText {
  const hasBom = BOM.every((byte, at) => file[at] === byte);
  const body = file.subarray(hasBom ? BOM.length : 0);
  const decoded = toText(body);
  const keys = keysIn(decoded, redact).map(({ start, end }) => (
    { at: start, standIn: KEY_STAND_IN, bytes: toBytes(decoded.slice(start, end)) }
  ));
  let shortening = 0;
  const hidden = [...straysIn(body), ...keys].sort((a, b) => a.at - b.at).map((each) => {
    const at = each.at - shortening;
    if (each.standIn === KEY_STAND_IN) {
      shortening += toText(each.bytes).length - KEY_STAND_IN.length;
    }
    return { ...each, at };
  });
  return { hasBom, text: redact?.(decoded) ?? decoded, hidden };
}

export function bytesOf({ hasBom, text, hidden }: ShownText): Uint8Array {
  const parts = hasBom ? [BOM] : [];
  let done = 0;
  for (const { at, standIn, bytes } of hidden) {
    if (at > done) parts.push(toBytes(text.slice(done, at)));
    parts.push(bytes);
    done = at + standIn.length;
  }
  return Buffer.concat([...parts, toBytes(text.slice(done))]);
}
