import { toBytes } from "../../../base/bytes.ts";
import { attempt } from "../../../base/errors.ts";
import {
  type Folder,
  KINDS,
  type Listed,
  MAX_FOLDER_ENTRIES,
  type Seed,
} from "../tree_messages.ts";
import {
  type FileStatus,
  hasContent,
  identityOf,
  NOT_UTF8,
  originOf,
  SLICE_MS,
  statusOf,
  UNREADABLE,
} from "./file_status.ts";

const BATCH_LENGTH = 1_000_000;
const MAX_LISTING_LENGTH = 14_000_000;
const MAX_REMEMBERED = 100_000;

function namesIn(folder: string): string[] {
  const names: string[] = [];
  for (const { name } of Deno.readDirSync(folder)) {
    if (names.push(name) > MAX_FOLDER_ENTRIES) break;
  }
  return names.sort();
}

function statusesIn(folder: string, names: readonly string[]): FileStatus[] {
  // Stat from inside the folder, since most of the cost of an `lstat` is the path walk.
  const way = attempt(() => (Deno.chdir(folder), "")) ?? `${folder}/`;
  const statuses = names.map((name) => {
    const status = statusOf(way + name);
    return status.kind === "absent" && name.includes(NOT_UTF8) ? UNREADABLE : status;
  });
  Deno.chdir("/");
  return statuses;
}

/** A file's times come from a clock that ticks in milliseconds, or on some file systems in seconds. */
const SETTLING_MS = { fine: 50, coarse: 2100 };

/** False for a file so new that another edit might leave its times as they are. */
function isSettled({ changedAt }: FileStatus, now: number): boolean {
  return changedAt < now - (changedAt % 1000 === 0 ? SETTLING_MS.coarse : SETTLING_MS.fine);
}

const stampOf = (status: FileStatus): string => `${identityOf(status)} ${status.changedAt}`;

/**
 * A 64-bit hash of a listing. It depends on nothing but the files, so any guest can confirm the
 * listing that another made. A subfolder's times are left to its own listing.
 */
function versionOf(names: readonly string[], statuses: FileStatus[], [a, b]: Seed): string {
  const mix = (word: number): void => {
    a = Math.imul(a ^ word, 0x85ebca6b);
    a = (a << 13 | a >>> 19) + b | 0;
    b = Math.imul(b ^ word, 0xc2b2ae35);
    b = (b << 17 | b >>> 15) + a | 0;
  };
  const mixWide = (value: number): void => (mix(value), mix(value / 2 ** 32));
  statuses.forEach((status, index) => {
    const name = names[index]!;
    for (let at = 0; at < name.length; at++) mix(name.charCodeAt(at));
    mix(KINDS.indexOf(status.kind) << 16 | status.mode);
    mixWide(status.inode);
    mixWide(status.bornAt);
    if (!hasContent(status)) return;
    mixWide(status.size);
    mixWide(status.modifiedAt);
    mixWide(status.changedAt);
  });
  return `${a}.${b}.${names.length}`;
}

/** Lists folders. An unchanged one is answered with a single word. */
export class Lister {
  /** Each folder's names, which hold for as long as its own stamp does. */
  readonly #names = new Map<string, { stamp: string; names: readonly string[] }>();

  list(root: string, folders: readonly Folder[], seed: Seed): Uint8Array {
    if (this.#names.size > MAX_REMEMBERED) this.#names.clear();
    const deadline = performance.now() + SLICE_MS;
    const answers: string[] = [];
    let length = 0;
    for (const { path, known } of folders) {
      const answer = JSON.stringify(this.#scan(path ? `${root}/${path}` : root, known, seed));
      answers.push(answer.length > MAX_LISTING_LENGTH ? '"crowded"' : answer);
      length += answer.length;
      if (length > BATCH_LENGTH || performance.now() > deadline) break;
    }
    return toBytes(`[${answers.join()}]`);
  }

  #scan(folder: string, known: string | undefined, seed: Seed): Listed {
    const now = Date.now();
    const own = statusOf(folder);
    if (own.kind !== "folder") return "unreadable";
    const [last, stamp] = [this.#names.get(folder), stampOf(own)];
    const names = last?.stamp === stamp ? last.names : attempt(() => namesIn(folder));
    if (!names) return "unreadable";
    if (names.length > MAX_FOLDER_ENTRIES) return "crowded";
    if (isSettled(own, now)) this.#names.set(folder, { stamp, names });
    const statuses = statusesIn(folder, names);
    const isFresh = (status: FileStatus): boolean => hasContent(status) && !isSettled(status, now);
    const version = statuses.some(isFresh) ? "" : versionOf(names, statuses, seed);
    if (version && version === known) return "same";
    const entries = statuses.map((status, index) => ({
      name: names[index]!,
      kind: status.kind,
      mode: status.mode,
      size: hasContent(status) ? status.size : 0,
      origin: originOf(status),
      stamp: hasContent(status) && !isFresh(status) ? stampOf(status) : "",
    }));
    return { version, entries };
  }
}
