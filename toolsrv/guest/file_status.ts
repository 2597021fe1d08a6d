import { MAX_COVERED_BYTES, type Status } from "../../lib/sandbox/link/tree_messages.ts";
import { asFileError } from "./files.ts";

/** How long one request may keep the guest's loop from the tools' output. */
export const SLICE_MS = 25;
/** What Deno puts for bytes of a name that are not UTF-8. */
export const NOT_UTF8 = "\ufffd";

export type DatedStatus = Status & { readonly changedAt: number };

export const ABSENT: DatedStatus = { kind: "absent", mode: 0, size: 0, stamp: "", changedAt: 0 };
export const UNREADABLE: DatedStatus = { ...ABSENT, kind: "unreadable" };

function kindOf(info: Deno.FileInfo): Status["kind"] {
  if (info.isFile) return info.size > MAX_COVERED_BYTES ? "large" : "file";
  if (info.isDirectory) return "folder";
  return info.isSymlink ? "link" : "special";
}

export function statusOf(path: string): DatedStatus {
  try {
    const info = Deno.lstatSync(path);
    const changedAt = info.ctime?.getTime() ?? Infinity;
    // Seconds, and the milliseconds apart, since small integers turn into text much faster.
    const modified = info.mtime?.getTime() ?? 0;
    return {
      kind: kindOf(info),
      mode: info.isSymlink ? 0 : info.mode! & 0o7777,
      size: info.size,
      stamp: `${info.ino} ${info.size} ${info.mode} ${Math.floor(modified / 1000)} ${
        modified % 1000
      } ${changedAt / 1000}`,
      changedAt,
    };
  } catch (error) {
    return ["ENOENT", "ENOTDIR"].includes(asFileError(error).code) ? ABSENT : UNREADABLE;
  }
}
