/** Rewrites the POSIX, Perl and Rust spellings that models use as JavaScript's, for the `v` flag. */
import { attempt, UserError } from "../../base/errors.ts";
import { POSIX_CLASSES } from "../../host/git/wildcards.ts";

const ESCAPE = String.raw`\\(?:[pPxu]\{[^}]*\}|[pP]\w|x\w\w|u\w{4}|k<\w+>|c[A-Za-z]|\d+|.)`;
const MEMBER = String.raw`\[:\^?\w+:\]|${ESCAPE}`;
const TOKEN = new RegExp(
  String.raw`${ESCAPE}|\[\^?\]?(?:${MEMBER}|[^\]\\])*\]|\(\?(?:P?<\w+>|<?[=!]|[a-z-]*[:)])|` +
    String.raw`\{(?:\d+,?\d*|,\d+)\}|.`,
  "gsu",
);
const IN_BRACKETS = new RegExp(`${MEMBER}|.`, "gsu");

const WORD = String.raw`\p{L}\p{M}\p{N}_`;
/** What the POSIX classes hold beyond ASCII. */
const WIDE_CLASSES: Readonly<Record<string, string>> = {
  alnum: String.raw`\p{L}\p{N}`,
  alpha: String.raw`\p{L}`,
  lower: String.raw`\p{Ll}`,
  upper: String.raw`\p{Lu}`,
  graph: String.raw`\P{ASCII}`,
  print: String.raw`\P{ASCII}`,
};
const ESCAPES: Readonly<Record<string, string>> = {
  "\\A": "^",
  "\\z": "$",
  "\\Z": "$",
  "\\h": "[\\t ]",
  "\\a": "\\x07",
  "\\e": "\\x1b",
  "\\<": "\\b(?=\\w)",
  "\\>": "\\b(?<=\\w)",
};
/** JavaScript's own word escapes know only ASCII. These know every script, and are slower. */
const WIDE_ESCAPES: Readonly<Record<string, string>> = {
  "\\w": `[${WORD}]`,
  "\\W": `[^${WORD}]`,
  "\\d": "\\p{Nd}",
  "\\D": "\\P{Nd}",
  "\\b": `(?:(?<=[${WORD}])(?![${WORD}])|(?<![${WORD}])(?=[${WORD}]))`,
  "\\B": `(?:(?<=[${WORD}])(?=[${WORD}])|(?<![${WORD}])(?![${WORD}]))`,
  "\\<": `(?<![${WORD}])(?=[${WORD}])`,
  "\\>": `(?<=[${WORD}])(?![${WORD}])`,
};

const plain = (character: string): string =>
  /\w/.test(character) ? character : `\\u{${character.codePointAt(0)!.toString(16)}}`;

/** True for a token that stands for one given character. */
export const isLiteral = (token: string): boolean =>
  /^(?:[^\\.^$|()[*+?]|\\[^\w<>])$/su.test(token);

function escapeSource(token: string, wide: boolean): string {
  const known = (wide ? WIDE_ESCAPES[token] : undefined) ?? ESCAPES[token];
  if (known) return known;
  const [, kind, property] = /^\\([pP])\{?([^}]+)/.exec(token) ?? [];
  if (!property) return /^\\\w/.test(token) ? token.replace("\\x{", "\\u{") : plain(token.slice(1));
  const source = `\\${kind}{${property}}`;
  return attempt(() => new RegExp(source, "v")) ? source : `\\${kind}{Script=${property}}`;
}

function memberSource(member: string, wide: boolean): string {
  const [, negated, name] = /^\[:(\^?)(\w+):\]$/.exec(member) ?? [];
  if (name === undefined) {
    if (/^\\[<>]/.test(member)) return plain(member.slice(1));
    return member.startsWith("\\") ? escapeSource(member, wide && member !== "\\b") : plain(member);
  }
  const extra = { word: escapeSource("\\w", wide), ascii: "\\p{ASCII}" }[name];
  const members = POSIX_CLASSES.get(name) ?? extra;
  if (!members) throw new UserError(`the pattern names no known class: ${member}`);
  return `[${negated}${members}${wide ? WIDE_CLASSES[name] ?? "" : ""}]`;
}

function bracketSource(token: string, wide: boolean): string {
  const opening = token.startsWith("[^") ? "[^" : "[";
  const members = token.slice(opening.length, -1).match(IN_BRACKETS) ?? [];
  const isSingle = (member?: string) => member && !/^(\[:|\\[dswhp])/i.test(member);
  let source = opening;
  for (let at = 0; at < members.length; at++) {
    source += memberSource(members[at]!, wide);
    if (members[at + 1] !== "-" || !isSingle(members[at]) || !isSingle(members[at + 2])) continue;
    source += `-${memberSource(members[at += 2]!, wide)}`;
  }
  return `${source}]`;
}

/** With `wide`, words and classes take in letters beyond ASCII. */
export function sourceOf(token: string, wide: boolean): string {
  if (isLiteral(token)) return plain(token.replace(/^\\/, ""));
  if (token.length === 1) return token;
  if (token.startsWith("\\")) return escapeSource(token, wide);
  if (token.startsWith("[")) return bracketSource(token, wide);
  return token.replace("(?P<", "(?<").replace("{,", "{0,");
}

/** Splits a pattern into escapes, brackets, group openings, counts and single characters. */
export function tokensOf(pattern: string): string[] {
  const unquoted = pattern.replace(
    /\\Q(.*?)(?:\\E|$)|\\./gs,
    (whole, quoted?: string) => quoted?.replace(/[^\w<>]/gu, "\\$&") ?? whole,
  );
  return unquoted.match(TOKEN) ?? [];
}
