import { structuredPatch } from "diff";
import { attempt } from "../../lib/base/errors.ts";
import type { Change, TreeDiff } from "./changes.ts";
import { named, omissionNotices, quoted } from "./notices.ts";
import type { Covered, Store } from "./store.ts";

const MAX_LENGTH = 1024 * 1024;
const MAX_FILE_LENGTH = 256 * 1024;
const FILE_MS = 250;
const TOTAL_MS = 3000;

const modeOf = ({ kind, mode }: Covered): string =>
  ((kind === "link" ? 0o120000 : 0o100000) | mode).toString(8);
const range = (start: number, lines: number): string =>
  `${lines === 0 ? start - 1 : start},${lines}`;

/** Undefined for binary content. */
function textOf(store: Store, entry?: Covered): string | undefined {
  if (!entry) return "";
  const data = store.get(entry.hash);
  if (data.includes(0)) return undefined;
  return attempt(() => new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(data));
}

function fileDiff(store: Store, { path, before, after }: Change): string {
  const [a, b] = [quoted(`a/${path}`), quoted(`b/${path}`)];
  let head = `diff --git ${a} ${b}\n`;
  if (!before) head += `new file mode ${modeOf(after!)}\n`;
  else if (!after) head += `deleted file mode ${modeOf(before)}\n`;
  else if (before.mode !== after.mode) {
    head += `old mode ${modeOf(before)}\nnew mode ${modeOf(after)}\n`;
  }
  const [from, to] = [before ? a : "/dev/null", after ? b : "/dev/null"];
  if (before?.hash === after?.hash) return head;
  const [old, present] = [textOf(store, before), textOf(store, after)];
  if (old === undefined || present === undefined) {
    return `${head}Binary files ${from} and ${to} differ\n`;
  }
  if (old === present) return head;
  const body = structuredPatch(a, b, old, present, "", "", { context: 3, timeout: FILE_MS })?.hunks
    .map((hunk) =>
      `@@ -${range(hunk.oldStart, hunk.oldLines)} +${range(hunk.newStart, hunk.newLines)} @@\n${
        hunk.lines.join("\n")
      }\n`
    )
    .join("");
  if (body === undefined || body.length > MAX_FILE_LENGTH) {
    return `${head}Files ${from} and ${to} differ in too much to show\n`;
  }
  const label = (name: string): string => name.includes(" ") ? `${name}\t` : name;
  return `${head}--- ${label(from)}\n+++ ${label(to)}\n${body}`;
}

/** As in git, folders are not shown, and a change of kind is a deletion and a creation. */
function fileChanges({ path, before, after }: Change): Change[] {
  if (before?.kind === after?.kind) {
    return before?.kind === "folder" ? [] : [{ path, before, after }];
  }
  return [
    ...before && before.kind !== "folder" ? [{ path, before }] : [],
    ...after && after.kind !== "folder" ? [{ path, after }] : [],
  ];
}

export async function diffText(store: Store, { covered, uncovered }: TreeDiff): Promise<string> {
  const deadline = performance.now() + TOTAL_MS;
  const notes = omissionNotices(uncovered);
  const changes = covered.flatMap(fileChanges);
  let text = "";
  for (const [index, change] of changes.entries()) {
    if (text.length > MAX_LENGTH || performance.now() > deadline) {
      notes.push(
        `the diff is cut short, without ${named(changes.slice(index).map(({ path }) => path))}`,
      );
      break;
    }
    text += fileDiff(store, change);
    // Yield to the event loop, so that toolsrv can answer other requests.
    if (index % 16 === 15) await new Promise((resolve) => setTimeout(resolve));
  }
  return notes.map((note) => `# ${note}\n`).join("") + text;
}
