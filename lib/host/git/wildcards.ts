/**
 * Wildcard patterns as git reads them. They are matched without regular expressions, in time
 * bounded by the pattern's length times the name's, since a tool can write an ignore file.
 */

/** Stands for any run: of characters in a name, or of names in a path. */
export const ANY_RUN = Symbol("any run");

/** One character, a test of one character, or a star. */
type Piece = string | ((character: string) => boolean) | typeof ANY_RUN;

/** What one name must be. A string is a name with no wildcard. */
export type NamePattern = string | readonly Piece[];
export type PathPattern = readonly (NamePattern | typeof ANY_RUN)[];

/** The members of each `[:name:]`, as the inside of a regular expression's brackets. */
export const POSIX_CLASSES: ReadonlyMap<string, string> = new Map(Object.entries({
  alnum: "0-9A-Za-z",
  alpha: "A-Za-z",
  blank: "\\t ",
  cntrl: "\\x00-\\x1f\\x7f",
  digit: "0-9",
  graph: "\\x21-\\x7e",
  lower: "a-z",
  print: "\\x20-\\x7e",
  punct: "\\x21-\\x2f\\x3a-\\x40\\x5b-\\x60\\x7b-\\x7e",
  space: "\\t-\\r ",
  upper: "A-Z",
  xdigit: "0-9A-Fa-f",
}));

/** Reads the brackets that open at `start`. Undefined if they are malformed. */
function readBrackets(text: string[], start: number): { piece: Piece; end: number } | undefined {
  const negated = text[start + 1] === "!" || text[start + 1] === "^";
  const first = start + (negated ? 2 : 1);
  const tests: ((character: string) => boolean)[] = [];
  let at = first;
  let rangeStart: string | undefined;
  const take = (): string | undefined => text[at] === "\\" ? text[(at += 2) - 1] : text[at++];
  while (at === first || text[at] !== "]") {
    const close = text[at] === "[" && text[at + 1] === ":" ? text.indexOf("]", at) : -1;
    if (close > at + 2 && text[close - 1] === ":") {
      const members = POSIX_CLASSES.get(text.slice(at + 2, close - 1).join(""));
      if (!members) return undefined;
      const pattern = new RegExp(`[${members}]`);
      tests.push((character) => pattern.test(character));
      [at, rangeStart] = [close + 1, undefined];
      continue;
    }
    const from = text[at] === "-" && text[at + 1] !== "]" ? rangeStart : undefined;
    if (from !== undefined) at++;
    const member = take();
    if (member === undefined) return undefined;
    tests.push((character) => character >= (from ?? member) && character <= member);
    rangeStart = from === undefined ? member : undefined;
  }
  return { piece: (character) => tests.some((test) => test(character)) !== negated, end: at + 1 };
}

function namePattern(pieces: Piece[]): PathPattern[number] {
  if (pieces.length > 1 && pieces.every((piece) => piece === ANY_RUN)) return ANY_RUN;
  return pieces.every((piece) => typeof piece === "string") ? pieces.join("") : pieces;
}

/** Undefined for a malformed pattern: one with an open bracket, or a final backslash. */
export function parseWildcards(pattern: string): PathPattern | undefined {
  const text = [...pattern];
  const names: Piece[][] = [[]];
  for (let at = 0; at < text.length;) {
    let piece: Piece | undefined = text[at++];
    if (piece === "\\") piece = text[at++];
    else if (piece === "*") piece = ANY_RUN;
    else if (piece === "?") piece = () => true;
    else if (piece === "[") ({ piece, end: at } = readBrackets(text, at - 1) ?? { end: at });
    if (piece === undefined) return undefined;
    if (piece === "/") names.push([]);
    else names.at(-1)!.push(piece);
  }
  const path = names.map(namePattern);
  // A final `**` means all that is inside a folder, and not the folder itself.
  return path.at(-1) === ANY_RUN ? [...path, [ANY_RUN]] : path;
}

/** After a mismatch only the latest run grows, since it can absorb whatever an earlier one could. */
function matchesAll<Part>(
  parts: readonly (Part | typeof ANY_RUN)[],
  items: ArrayLike<string>,
  fits: (part: Part, item: string) => boolean,
): boolean {
  let next = 0;
  let afterRun = -1;
  let runEnd = 0;
  for (let at = 0; at < items.length;) {
    const part = parts[next];
    if (part === ANY_RUN) {
      afterRun = ++next;
      runEnd = at;
    } else if (part !== undefined && fits(part, items[at]!)) {
      next++;
      at++;
    } else if (afterRun < 0) return false;
    else {
      next = afterRun;
      at = ++runEnd;
    }
  }
  while (parts[next] === ANY_RUN) next++;
  return next === parts.length;
}

const fitsCharacter = (piece: Exclude<Piece, symbol>, character: string): boolean =>
  typeof piece === "string" ? piece === character : piece(character);

export function matchesName(pattern: NamePattern, name: string): boolean {
  if (typeof pattern === "string") return pattern === name;
  // Most patterns are like `*.o`, and most names fail them at the last character.
  const last = pattern.at(-1);
  if (typeof last === "string" && !name.endsWith(last)) return false;
  return matchesAll(pattern, /[\ud800-\udbff]/.test(name) ? [...name] : name, fitsCharacter);
}

export function matchesPath(pattern: PathPattern, names: readonly string[]): boolean {
  return matchesAll(pattern, names, matchesName);
}
