import { messageOf, UserError } from "../../base/errors.ts";
import { isLiteral, sourceOf, tokensOf } from "./regex_syntax.ts";

const FLAGS = /^\(\?[imsu]+\)$/;
const REPEAT = /^(?:[*+?]|\{.+\})$/;

/** The alternatives that are outside every group. In each, a group is one token. */
function branchesOf(tokens: readonly string[]): string[][] {
  const branches: string[][] = [[]];
  let depth = 0;
  for (const token of tokens) {
    if (depth === 0 && token === "|") branches.push([]);
    else if (depth === 0) branches.at(-1)!.push(token);
    if (token.startsWith("(")) depth++;
    if (token === ")") depth--;
  }
  return branches;
}

/** The runs of plain text that every match of `branch` holds, as sources. */
function requiredIn(branch: readonly string[]): string[] {
  const runs = [""];
  for (const [at, token] of branch.entries()) {
    if (!isLiteral(token) || REPEAT.test(branch[at + 1] ?? "")) runs.push("");
    else runs[runs.length - 1] += sourceOf(token, false);
  }
  return runs.filter(Boolean);
}

/** A leading `.*` changes no answer, and would make the time grow with the square of a line. */
function withoutLeadingRun(tokens: string[]): string[] {
  if (tokens[0] !== "." || tokens[1] !== "*") return tokens;
  return tokens.slice(tokens[2] === "?" ? 3 : 2);
}

function compile(source: string, flags: string): RegExp {
  try {
    return new RegExp(source, flags);
  } catch (error) {
    throw new UserError(
      `the pattern is not a valid regular expression (${messageOf(error).split(": ").at(-1)}); ` +
        "put a backslash before a literal ( [ { * + or ?",
    );
  }
}

/** What `grep` looks for in each line. */
export class LinePattern {
  readonly #ascii: RegExp;
  readonly #wide: RegExp;
  readonly #required: RegExp[][];
  /** True if the pattern asks for a carriage return, which otherwise is part of the line's end. */
  readonly #seesReturn: boolean;

  constructor(pattern: string) {
    const given = tokensOf(pattern);
    if (given.includes("\\n")) {
      throw new UserError(
        "the pattern holds \\n, but a match lies within one line; search for one",
      );
    }
    const flags = given.some((token) => FLAGS.test(token) && token.includes("i")) ? "isv" : "sv";
    const tokens = withoutLeadingRun(given.filter((token) => !FLAGS.test(token)));
    const source = (wide: boolean) => tokens.map((token) => sourceOf(token, wide)).join("");
    this.#ascii = compile(source(false), flags);
    this.#wide = compile(source(true), flags);
    this.#required = branchesOf(tokens)
      .map((branch) => requiredIn(branch).map((run) => compile(run, flags)));
    this.#seesReturn = /\\r|\\x0d|\r/i.test(pattern);
  }

  /** A quick test of any amount of text. False means that no line in it matches. */
  mayMatch(text: string): boolean {
    return this.#required.some((runs) => runs.every((run) => run.test(text)));
  }

  /** Where the first match in `line` starts, or -1. */
  find(line: string): number {
    if (!this.mayMatch(line)) return -1;
    const pattern = /[\u0080-\uffff]/.test(line) ? this.#wide : this.#ascii;
    if (!line.endsWith("\r")) return line.search(pattern);
    const at = line.slice(0, -1).search(pattern);
    return at < 0 && this.#seesReturn ? line.search(pattern) : at;
  }
}
