/** The guest's part in checkpoints. Paths start at the workspace, and no link is followed. */
import type { Parsed } from "../../base/schemas.ts";
import type { listingsSchema, VALUE_SCHEMAS } from "./answers.ts";

export const MAX_FOLDER_ENTRIES = 50_000;
/** The largest file whose content is fetched. */
export const MAX_COVERED_BYTES = 8 * 1024 * 1024;

export const KINDS = [
  "file",
  "link",
  "folder",
  "special",
  "large",
  "unreadable",
  "absent",
] as const;
export type EntryKind = typeof KINDS[number];

export type Listed = Parsed<typeof listingsSchema>[number];
export type Listing = Exclude<Listed, string>;
export type EntryStatus = Omit<Listing["entries"][number], "name">;
export type IgnoreSource = Listing["sources"][number];
export type FetchedStatus = Parsed<typeof VALUE_SCHEMAS["fetch"]>[number];

export interface Folder {
  readonly path: string;
  /** The version of the listing that the asker has. */
  readonly known?: string;
}

export type Fetched = FetchedStatus & { readonly data: Uint8Array };

export interface TreeChange {
  readonly path: string;
  /** `absent` leaves a folder that is not empty. */
  readonly to: "absent" | "file" | "link" | "folder";
  readonly mode: number;
  /** The stamp of the file or link that may be replaced. */
  readonly replaces?: string;
}

/** `list` and `fetch` answer for as many of the first items as fit a short turn of the guest's loop. */
export type TreeRequest =
  | { readonly op: "list"; readonly folders: readonly Folder[] }
  | { readonly op: "fetch"; readonly paths: readonly string[]; readonly probe: boolean }
  | { readonly op: "change"; readonly change: TreeChange };

export interface GuestTree {
  list<T extends Folder>(folders: readonly T[], signal?: AbortSignal): AsyncIterable<[T, Listed]>;
  fetch<T extends { readonly path: string }>(
    files: readonly T[],
    options: { probe?: boolean; signal?: AbortSignal },
  ): AsyncIterable<[T, Fetched]>;
  change(change: TreeChange, data?: Uint8Array): Promise<void>;
}
