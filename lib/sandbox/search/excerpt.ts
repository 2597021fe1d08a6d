const SHOWN_LENGTH = 500;
/** How much of a long line is shown before a match that lies far into it. */
const LEAD_LENGTH = 100;
/** Longer than any API key. */
const MAX_WORD_LENGTH = 300;

/** The characters of an API key, and the halves of a surrogate pair. */
const IN_WORD = /[\w.+/=~\ud800-\udfff-]/;

/** Moves a cut out of a word: a key is redacted later, and only if it is whole. */
function wordEdge(line: string, cut: number, step: 1 | -1): number {
  const splitsWord = (at: number) =>
    IN_WORD.test(line[at - 1] ?? "") && IN_WORD.test(line[at] ?? "");
  for (let moved = 0; moved < MAX_WORD_LENGTH && splitsWord(cut); moved++) cut += step;
  return cut;
}

/** The part of `line` to show for a match at `at`. */
export function excerptOf(line: string, at: number): string {
  const isFar = line.length > SHOWN_LENGTH && at > SHOWN_LENGTH - LEAD_LENGTH;
  const from = isFar ? at - LEAD_LENGTH : 0;
  const [start, end] = [wordEdge(line, from, -1), wordEdge(line, from + SHOWN_LENGTH, 1)];
  const text = line.slice(start, end).replace(/\r$/, "").replaceAll("\0", "\ufffd");
  return (start > 0 ? "[line cut] " : "") + text + (end < line.length ? " [line cut]" : "");
}
