/** Reads and changes files for checkpoints. Unlike a tool's read or write, these follow no link. */
import { concat, NO_BYTES } from "../../../base/bytes.ts";
import { attempt } from "../../../base/errors.ts";
import { FileError } from "../../../protocol/errors.ts";
import { type FetchedStatus, MAX_COVERED_BYTES, type TreeChange } from "../tree_messages.ts";
import {
  ABSENT,
  type FileStatus,
  identityOf,
  NOT_UTF8,
  originOf,
  SLICE_MS,
  statusOf,
  UNREADABLE,
} from "./file_status.ts";
import { asFileError, draftBeside, folderOf, readSlice, replaceAtomically } from "./files.ts";

const BATCH_BYTES = 4 * 1024 * 1024;

/** The first ancestor of `path` that is not a folder, if any. */
function gapAbove(workspace: string, path: string): string | undefined {
  for (let end = path.indexOf("/"); end > 0; end = path.indexOf("/", end + 1)) {
    if (statusOf(`${workspace}/${path.slice(0, end)}`).kind !== "folder") return path.slice(0, end);
  }
}

function failureOf(action: () => void): string | undefined {
  try {
    action();
  } catch (error) {
    return asFileError(error).code;
  }
}

/** The errno of a trial write at `path`. `access` would ignore Landlock and Seatbelt. */
function refusalAt(path: string, isFile: boolean): string | undefined {
  if (isFile && failureOf(() => Deno.openSync(path, { write: true }).close()) === "EROFS") {
    return "EROFS";
  }
  return failureOf(() => {
    const draft = draftBeside(path);
    Deno.openSync(draft, { write: true, createNew: true }).close();
    Deno.removeSync(draft);
  });
}

function load(path: string): [FileStatus, Uint8Array] {
  const status = statusOf(path);
  try {
    if (status.kind === "link") {
      const target = Deno.readLinkSync(path);
      return target.includes(NOT_UTF8)
        ? [UNREADABLE, NO_BYTES]
        : [status, new TextEncoder().encode(target)];
    }
    if (status.kind !== "file") return [status, NO_BYTES];
    const { data, size } = readSlice(path, 0, status.size === 0 ? 0 : MAX_COVERED_BYTES);
    return size > MAX_COVERED_BYTES ? [{ ...status, kind: "large" }, NO_BYTES] : [status, data];
  } catch {
    return [UNREADABLE, NO_BYTES];
  }
}

export function fetchFiles(
  workspace: string,
  paths: readonly string[],
  probe: boolean,
): { value: FetchedStatus[]; data: Uint8Array } {
  const deadline = performance.now() + SLICE_MS;
  const gaps = new Map<string, string | undefined>();
  const value: FetchedStatus[] = [];
  const contents: Uint8Array[] = [];
  let bytes = 0;
  for (const path of paths) {
    const folder = folderOf(path);
    if (!gaps.has(folder)) gaps.set(folder, gapAbove(workspace, path));
    const gap = gaps.get(folder);
    const nearest = `${workspace}/${gap ?? path}`;
    const [status, data] = gap === undefined ? load(nearest) : [ABSENT, NO_BYTES];
    const { kind, mode } = status;
    const barrier = gap !== undefined && statusOf(nearest).kind !== "absent" ? gap : undefined;
    const refusal = probe ? refusalAt(nearest, kind === "file") : undefined;
    value.push({
      kind,
      mode,
      origin: originOf(status),
      stamp: identityOf(status),
      size: data.length,
      barrier,
      refusal,
    });
    contents.push(data);
    bytes += data.length;
    if (bytes > BATCH_BYTES || performance.now() > deadline) break;
  }
  return { value, data: concat(contents) };
}

export function changeFile(
  workspace: string,
  { path: relative, to, mode, replaces }: TreeChange,
  data: Uint8Array,
): void {
  const path = `${workspace}/${relative}`;
  const changed = (): FileError => new FileError("ECHANGED", "It changed in the meantime");
  const gap = gapAbove(workspace, relative);
  if (gap !== undefined) {
    if (to === "absent") return;
    if (statusOf(`${workspace}/${gap}`).kind !== "absent") throw changed();
    Deno.mkdirSync(folderOf(path), { recursive: true });
  }
  const status = statusOf(path);
  const { kind } = status;
  if (kind !== "absent" && kind !== "folder" && identityOf(status) !== replaces) throw changed();
  switch (to) {
    case "absent":
      if (kind === "folder" && Deno.readDirSync(path).next().done === false) return;
      return kind === "absent" ? undefined : Deno.removeSync(path);
    case "folder":
      if (kind !== "folder") Deno.mkdirSync(path, { mode: 0o700 });
      return Deno.chmodSync(path, mode);
    case "file":
      return replaceAtomically(path, data, {
        mode,
        gid: kind === "file" ? Deno.lstatSync(path).gid : null,
      });
    case "link": {
      const draft = draftBeside(path);
      Deno.symlinkSync(new TextDecoder("utf-8", { ignoreBOM: true }).decode(data), draft);
      try {
        Deno.renameSync(draft, path);
      } finally {
        attempt(() => Deno.removeSync(draft));
      }
    }
  }
}
