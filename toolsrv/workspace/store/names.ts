/** Paths and omissions, in words for the user. */
import { roughSize, toBytes } from "../../../lib/base/bytes.ts";
import { MAX_FOLDER_ENTRIES } from "../../../lib/sandbox/guest/tree_messages.ts";
import { checkpointBudget } from "./budget.ts";
import type { Omission } from "./tree.ts";

const MAX_NAMED = 10;

export function reasonFor(why: Omission): string {
  return {
    rebuildable: "dependencies or build output, which can be made again",
    special: "no regular file",
    unreadable: "hidden from tools, unreadable, or named in bytes that are not UTF-8",
    crowded: `a folder of over ${MAX_FOLDER_ENTRIES} entries`,
    full:
      `past the ${roughSize(checkpointBudget())} or the million files that a checkpoint holds; ` +
      "OLLIE_STORAGE_BUDGET raises the first",
    ignored: "ignored by git",
    large: "over 8 MiB",
  }[why];
}

/** A path that cannot pass for more lines, or for a terminal's control. */
export function quoted(path: string): string {
  if (!/[\p{Cc}"\\]/u.test(path)) return path;
  const octal = (byte: number): string => `\\${byte.toString(8).padStart(3, "0")}`;
  const escaped = path.replace(/["\\]/g, "\\$&")
    .replace(/\p{Cc}/gu, (control) => Array.from(toBytes(control), octal).join(""));
  return `"${escaped}"`;
}

export function named(paths: readonly string[]): string {
  const more = paths.length > MAX_NAMED ? ` and ${paths.length - MAX_NAMED} more` : "";
  return paths.slice(0, MAX_NAMED).map(quoted).join(", ") + more;
}

export type OmittedPath = readonly [path: string, why: Omission];

/** A line for each reason: `lead`, the paths, and the reason. */
export function describeOmitted(lead: string, omitted: readonly OmittedPath[]): string[] {
  return Array.from(
    Map.groupBy(omitted, ([, why]) => why),
    ([why, group]) => `${lead} ${named(group.map(([path]) => path).sort())}: ${reasonFor(why)}`,
  );
}
