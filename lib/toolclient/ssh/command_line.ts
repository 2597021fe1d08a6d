import { UsageError } from "../../host/errors.ts";

const WORD = /(?:'[^']*'|"(?:[^"\\]|\\.)*"|\\.|[^\s'"\\])+/gs;
const QUOTED = /'([^']*)'|"((?:[^"\\]|\\.)*)"|\\(.)/gs;

export interface Word {
  /** Whether it began with a bare `~/`, which `text` then lacks. */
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
