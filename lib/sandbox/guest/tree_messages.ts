/** The guest's part in checkpoints. Paths start at the workspace, and no link is followed. */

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
export type Kind = typeof KINDS[number];

export interface Status {
  readonly kind: Kind;
  readonly mode: number;
  readonly size: number;
  /** Its inode and time of birth, which a rename keeps. */
  readonly origin: string;
  /** Stat data. In a listing it is empty for a file so fresh that another edit might not alter it. */
  readonly stamp: string;
}

/** A file that says what git ignores or tracks in a folder. */
export interface Source {
  readonly role: "exclude" | "gitignore" | "index";
  readonly path: string;
  readonly stamp: string;
}

export interface Listing {
  readonly version: string;
  readonly entries: readonly (Status & { readonly name: string })[];
  readonly sources: readonly Source[];
}
export type Listed = Listing | "same" | "unreadable" | "crowded";

export interface Folder {
  readonly path: string;
  /** The version of the listing that the asker has. */
  readonly known?: string;
}

export interface Found extends Status {
  /** It is absent because this ancestor is a file or a link. */
  readonly barrier?: string;
  /** With `probe`: the errno that a change to it would meet. */
  readonly refusal?: string;
}
export type Fetched = Found & { readonly data: Uint8Array };

export interface FileChange {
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
  | { readonly op: "change"; readonly change: FileChange };

export interface GuestTree {
  list<T extends Folder>(folders: readonly T[], signal?: AbortSignal): AsyncIterable<[T, Listed]>;
  fetch<T extends { readonly path: string }>(
    files: readonly T[],
    options: { probe?: boolean; signal?: AbortSignal },
  ): AsyncIterable<[T, Fetched]>;
  change(change: FileChange, data?: Uint8Array): Promise<void>;
}
