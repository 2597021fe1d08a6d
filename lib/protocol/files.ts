import { MAX_BODY_BYTES } from "../base/frames.ts";

/** The most bytes that one read or write of a file carries. */
export const MAX_FILE_BYTES = MAX_BODY_BYTES;

export interface FileSlice {
  readonly data: Uint8Array;
  /** The length of the whole file. */
  readonly size: number;
  /** With its links resolved. */
  readonly path: string;
}

export interface WriteOptions {
  /** Write only if the file's present content has this SHA-256, in hex. */
  readonly ifSha256?: string;
}
