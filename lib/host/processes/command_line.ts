import { homedir } from "node:os";
import { isAbsolute, join } from "node:path";
import { UsageError } from "../../base/errors.ts";
import { isExecutable } from "../files/probes.ts";
import { findInstalledProgram } from "./programs.ts";

const WORD = /(?:'[^']*'|"(?:[^"\\]|\\.)*"|\\.|[^\s'"\\])+/gs;
const QUOTED = /'([^']*)'|"((?:[^"\\]|\\.)*)"|\\(.)/gs;

export interface Word {
  /** True if the word began with an unquoted `~/`, which is removed from `text`. */
  readonly inHome: boolean;
  readonly text: string;
}

/** Splits as a shell does at blanks, quotes and backslashes. Nothing else is special. */
export function splitCommandLine(line: string, origin: string): [Word, ...Word[]] {
  const [first, ...rest] = (line.match(WORD) ?? []).map((word): Word => ({
    inHome: word.startsWith("~/"),
    text: word.replace(/^~\//, "").replace(
      QUOTED,
      (_, single?: string, double?: string, escaped?: string) =>
        single ?? escaped ?? double?.replace(/\\(["\\$`])/g, "$1") ?? "",
    ),
  }));
  if (first && !line.includes("\0") && line.replace(WORD, "").trim() === "") {
    return [first, ...rest];
  }
  throw new UsageError(
    `${origin} must be a command with its quotes closed, not ${JSON.stringify(line)}`,
  );
}

export interface HostCommand {
  readonly name: string;
  /** Absent unless `name` is an installed program, or the absolute path of one. */
  readonly path: string | undefined;
  readonly args: string[];
}

/** Parses a command line that the operator set, and finds its program on this host. */
export function hostCommand(line: string, origin: string): HostCommand {
  const [name = "", ...args] = splitCommandLine(line, origin)
    .map(({ inHome, text }) => inHome ? join(homedir(), text) : text);
  if (!name.includes("/")) return { name, path: findInstalledProgram(name), args };
  return { name, path: isAbsolute(name) && isExecutable(name) ? name : undefined, args };
}
