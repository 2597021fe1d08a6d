import stringWidth from "string-width";
import { inert } from "../../../lib/base/terminal_text.ts";

// deno-lint-ignore no-control-regex
const STYLE = /(\x1b\[\d+m)/;
const segmenter = new Intl.Segmenter();

export const widthOf = (text: string): number =>
  /^[ -~]*$/.test(text) ? text.length : stringWidth(text);

/** Escapes control characters and expands tabs, so untrusted text can be measured and shown. */
export const plain = (text: string): string => inert(text).replaceAll("\t", "    ");

export const oneLine = (text: string): string => plain(text).trim().replace(/\s*\n\s*/g, " ↵ ");

function* cells(text: string): Generator<string> {
  for (const [index, part] of text.split(STYLE).entries()) {
    if (index % 2 === 1) yield part;
    else for (const { segment } of segmenter.segment(part)) yield segment;
  }
}

/** Breaks a line into rows, never inside a character or a style code. */
export function breakRows(line: string, columns: number): string[] {
  if (widthOf(line) <= columns) return [line];
  const rows = [""];
  let used = 0;
  for (const cell of cells(line)) {
    const width = widthOf(cell);
    if (used > 0 && used + width > columns) {
      rows.push("");
      used = 0;
    }
    rows[rows.length - 1] += cell;
    used += width;
  }
  return rows;
}

/** Truncates a line without style codes to `columns`. */
export function fit(line: string, columns: number): string {
  const start = line.slice(0, 8 * Math.max(columns, 1));
  return start === line && widthOf(line) <= columns ? line : `${breakRows(start, columns - 1)[0]}…`;
}

/** Word-wraps a line. `lead` prefixes the first row, and later rows are indented to match. */
export function wrap(line: string, columns: number, lead = ""): string[] {
  const room = Math.max(columns - widthOf(lead), 2);
  const rows: string[] = [];
  let used = 0;
  for (const word of line.split(" ").flatMap((word) => breakRows(word, room))) {
    const width = widthOf(word);
    if (rows.length > 0 && used + 1 + width <= room) {
      rows[rows.length - 1] += ` ${word}`;
      used += 1 + width;
    } else {
      rows.push(word);
      used = width;
    }
  }
  return rows.map((row, index) => (index === 0 ? lead : " ".repeat(widthOf(lead))) + row);
}
