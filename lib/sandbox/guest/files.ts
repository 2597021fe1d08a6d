import type { FileSlice, WriteOptions } from "../../protocol/files.ts";
import type { GuestTree } from "./tree_messages.ts";

/** File operations, done by the guest so that the kernel checks each path. They throw `FileError`. */
export interface GuestFiles {
  /** Reads a regular file. Relative paths start where commands do. */
  read(path: string, offset: number, length: number, signal?: AbortSignal): Promise<FileSlice>;
  /** Replaces the file atomically and keeps its mode, or creates it with its parents. */
  write(
    path: string,
    data: Uint8Array,
    options: WriteOptions,
  ): Promise<{ created: boolean; path: string }>;
  /** Gives each file with several names a copy of its own. Resolves with how many it could not. */
  separate(paths: readonly string[]): Promise<number>;
  /** The files below `root`, an absolute path in the sandbox. */
  tree(root: string): GuestTree;
}
