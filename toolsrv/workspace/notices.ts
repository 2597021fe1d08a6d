import { MAX_COVERED_BYTES, MAX_FOLDER_ENTRIES } from "../../lib/sandbox/guest/tree_messages.ts";
import type { Omission } from "./store.ts";

export const MAX_ENTRIES = 200_000;
export const MAX_BYTES = 1024 ** 3;
const MAX_NAMED = 10;

export const REASONS: Record<Omission, string> = {
  ignored: "ignored, or no regular file",
  large: `over ${MAX_COVERED_BYTES / 1024 ** 2} MiB`,
  unreadable: "hidden from tools, unreadable, or named in bytes that are not UTF-8",
  crowded: `a folder of over ${MAX_FOLDER_ENTRIES} entries`,
  full: `past the bound of ${MAX_ENTRIES} files or 1 GiB; list what is generated in .gitignore`,
};

/** Quotes a path as git does, so that it cannot inject newlines or terminal control codes. */
export function quoted(path: string): string {
  if (!/[\p{Cc}"\\]/u.test(path)) return path;
  const octal = (byte: number): string => `\\${byte.toString(8).padStart(3, "0")}`;
  const escaped = path.replace(/["\\]/g, "\\$&")
    .replace(
      /\p{Cc}/gu,
      (control) => Array.from(new TextEncoder().encode(control), octal).join(""),
    );
  return `"${escaped}"`;
}

export function named(paths: readonly string[]): string {
  const more = paths.length > MAX_NAMED ? ` and ${paths.length - MAX_NAMED} more` : "";
  return paths.slice(0, MAX_NAMED).map(quoted).join(", ") + more;
}

export function omissionNotices(omitted: readonly (readonly [string, Omission])[]): string[] {
  return Array.from(
    Map.groupBy(omitted, ([, why]) => why),
    ([why, group]) =>
      `undo does not cover ${named(group.map(([path]) => path).sort())}: ${REASONS[why]}`,
  );
}
