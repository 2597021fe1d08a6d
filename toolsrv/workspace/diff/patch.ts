/** One file's part of a unified diff. */
import { isAbsolute } from "node:path";
import { structuredPatch, type StructuredPatchHunk as Hunk } from "diff";
import { attempt } from "../../../lib/base/errors.ts";
import { quoted } from "../store/names.ts";
import type { Store } from "../store/store.ts";
import type { Covered } from "../store/tree.ts";

const MAX_FILE_LENGTH = 256 * 1024;
const FILE_MS = 250;

export interface FilePair {
  readonly path: string;
  readonly before?: Covered;
  readonly after?: Covered;
}

const modeOf = ({ kind, mode }: Covered): string =>
  ((kind === "link" ? 0o120000 : 0o100000) | mode).toString(8);

const range = (start: number, lines: number): string =>
  `${lines === 0 ? start - 1 : start},${lines}`;

/** Undefined for content that is binary or large. */
function textOf(store: Store, entry?: Covered): string | undefined {
  if (!entry) return "";
  const data = entry.pieces ? undefined : store.get(entry.hash);
  if (!data || data.includes(0)) return undefined;
  return attempt(() => new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(data));
}

function hunksOf(store: Store, { before, after }: FilePair): Hunk[] | "binary" | "long" {
  if (before?.hash === after?.hash) return [];
  const [old, present] = [textOf(store, before), textOf(store, after)];
  if (old === undefined || present === undefined) return "binary";
  return structuredPatch("", "", old, present, "", "", { context: 3, timeout: FILE_MS })?.hunks ??
    "long";
}

export function filePatch(store: Store, pair: FilePair): string {
  const { before, after } = pair;

  const [a, b] = ["a/", "b/"].map((side) =>
    quoted(isAbsolute(pair.path) ? pair.path : side + pair.path)
  ) as [string, string];
  let head = `diff --git ${a} ${b}\n`;
  if (!before) head += `new file mode ${modeOf(after!)}\n`;
  else if (!after) head += `deleted file mode ${modeOf(before)}\n`;
  else if (before.mode !== after.mode) {
    head += `old mode ${modeOf(before)}\nnew mode ${modeOf(after)}\n`;
  }
  const [from, to] = [before ? a : "/dev/null", after ? b : "/dev/null"];
  const hunks = hunksOf(store, pair);
  if (hunks === "binary") return `${head}Binary files ${from} and ${to} differ\n`;
  const body = hunks === "long"
    ? undefined
    : hunks.map(({ oldStart, oldLines, newStart, newLines, lines }) =>
      `@@ -${range(oldStart, oldLines)} +${range(newStart, newLines)} @@\n${lines.join("\n")}\n`
    ).join("");
  if (body === undefined || body.length > MAX_FILE_LENGTH) {
    return `${head}Files ${from} and ${to} differ in too much to show\n`;
  }
  const label = (name: string): string => name.includes(" ") ? `${name}\t` : name;
  return body ? `${head}--- ${label(from)}\n+++ ${label(to)}\n${body}` : head;
}

/** As `M src/app.ts +3 -1`. */
export function fileSummary(store: Store, pair: FilePair): string {
  const hunks = hunksOf(store, pair);
  const lines = typeof hunks === "string" ? [] : hunks.flatMap((hunk) => hunk.lines);
  const counts = ["+", "-"].flatMap((sign) => {
    const count = lines.filter((line) => line.startsWith(sign)).length;
    return count > 0 ? ` ${sign}${count}` : [];
  });
  return `${!pair.before ? "A" : pair.after ? "M" : "D"} ${quoted(pair.path)}${counts.join("")}\n`;
}
