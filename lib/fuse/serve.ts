/** The FUSE request loop: reads requests, checks the caller, and sends every reply. */
import { ERRORS, NinepError } from "../9p/errors.ts";
import { attempt } from "../base/errors.ts";
import {
  decodeHeader,
  decodeOperation,
  encodeReply,
  FuseError,
  type FuseHeader,
  type Operation,
  ROOT,
} from "./codec.ts";
import { requestsOf, sendReply } from "./device.ts";
import type { TreeFilesystem } from "./tree_filesystem.ts";

/** Any handled signal interrupts a read, and aborting one about to succeed could lose its data. */
const INTERRUPT_GRACE_MS = 100;

const CODES: [string, FuseError["code"]][] = [
  [ERRORS.notFound, "ENOENT"],
  [ERRORS.denied, "EACCES"],
  [ERRORS.exists, "EEXIST"],
  [ERRORS.notDirectory, "ENOTDIR"],
  [ERRORS.isDirectory, "EISDIR"],
  [ERRORS.invalid, "EINVAL"],
  [ERRORS.busy, "EBUSY"],
  [ERRORS.interrupted, "EINTR"],
  [ERRORS.badFid, "EBADF"],
];

function toFuseError(error: unknown): FuseError {
  if (error instanceof FuseError) return error;
  const text = error instanceof NinepError ? error.message : "";
  return new FuseError(CODES.find(([start]) => text.startsWith(start))?.[1] ?? "EIO");
}

/** Requests that reveal nothing about the tree, or that finish what an admitted caller began. */
function isOpenToAll({ node }: FuseHeader, { op }: Operation): boolean {
  return ["init", "statfs", "flush", "release", "unknown"].includes(op) ||
    (op === "getattr" && node === ROOT);
}

export interface ServeOptions {
  admits(pid: number): boolean;
  /** Called for an error whose message says more than the errno that the caller gets. */
  onError(operation: string, error: unknown): void;
}

/** Serves until the file system is unmounted. */
export async function serveFuse(
  fd: number,
  filesystem: TreeFilesystem,
  { admits, onError }: ServeOptions,
): Promise<void> {
  const running = new Map<bigint, AbortController>();

  async function answer(header: FuseHeader, request: Operation | undefined): Promise<void> {
    const control = new AbortController();
    running.set(header.unique, control);
    let result: Uint8Array | FuseError;
    try {
      if (!request) throw new FuseError("EINVAL");
      if (!isOpenToAll(header, request) && !admits(header.pid)) throw new FuseError("EACCES");
      result = await filesystem.answer(header.node, request, control.signal);
    } catch (error) {
      result = toFuseError(error);
      const explains = result !== error && ["EINVAL", "EIO"].includes(result.code);
      if (request && explains) onError(request.op, error);
    }
    running.delete(header.unique);
    sendReply(fd, encodeReply(header.unique, result));
  }

  for await (const frame of requestsOf(fd)) {
    const request = attempt(() => decodeOperation(frame));
    if (request?.op === "forget") {
      for (const { node, count } of request.nodes) filesystem.forget(node, count);
    } else if (request?.op === "interrupt") {
      const control = running.get(request.unique);
      setTimeout(() => control?.abort(new FuseError("EINTR")), INTERRUPT_GRACE_MS);
    } else answer(decodeHeader(frame), request);
  }
}
