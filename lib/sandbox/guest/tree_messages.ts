/** The guest's checkpoint messages. Paths are relative to the workspace; links are not followed. */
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

export type Listed = Parsed<typeof listingsSchema>[number];
export type Listing = Exclude<Listed, string>;
export type EntryStatus = Omit<Listing["entries"][number], "name">;
export type IgnoreSource = Listing["sources"][number];
export type FetchedStatus = Parsed<typeof VALUE_SCHEMAS["fetch"]>[number];

export interface Folder {
  readonly path: string;
  /** The version of this folder's listing that the client already has. */
  readonly known?: string;
}

export type Fetched = FetchedStatus & { readonly data: Uint8Array };

export interface TreeChange {
  readonly path: string;
  /** `absent` does not remove a folder unless it is empty. */
  readonly to: "absent" | "file" | "link" | "folder";
  readonly mode: number;
  /** The stamp of the file or link that may be replaced. */
  readonly replaces?: string;
}

/** `list` and `fetch` may answer only the first items, to keep the guest's loop responsive. */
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
