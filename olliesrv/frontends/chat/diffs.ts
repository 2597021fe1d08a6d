import { structuredPatch } from "diff";
import { plain } from "./layout.ts";
import { bold, cyan, green, red } from "./style.ts";

const MAX_EDITS = 2000;

/** Colours one line of a unified diff. */
export function diffLine(source: string): string {
  const line = plain(source);
  if (/^(diff --git |(---|\+\+\+) ("?[ab]\/|\/dev\/null))/.test(line)) return bold(line);
  if (line.startsWith("@@")) return cyan(line);
  return line.startsWith("+") ? green(line) : line.startsWith("-") ? red(line) : line;
}

/** Diff lines for a changed region, without line numbers: its position in the file is unknown. */
export function changedLines(oldText: string | null, newText: string): string[] {
  const options = { context: 2, maxEditLength: MAX_EDITS };
  const patch = structuredPatch("", "", oldText ?? "", newText, "", "", options);
  if (!patch) return ["too many changes to show here; see /diff"];
  return patch.hunks.flatMap(({ lines }, index) => index > 0 ? ["@@", ...lines] : lines)
    .filter((line) => !line.startsWith("\\"));
}
