import { attempt } from "../../../base/errors.ts";
import { smallText } from "../../../host/files/probes.ts";
import {
  type Folder,
  type IgnoreSource,
  type Listed,
  MAX_FOLDER_ENTRIES,
} from "../tree_messages.ts";
import {
  type FileStatus,
  hasContent,
  identityOf,
  isUnchanged,
  NOT_UTF8,
  originOf,
  SLICE_MS,
  statusOf,
  UNREADABLE,
} from "./file_status.ts";

/** A ctime may be in whole seconds, and some file systems keep only every other second. */
const SETTLING_MS = 2100;
const BATCH_LENGTH = 1_000_000;
const MAX_LISTING_LENGTH = 4_000_000;
const MAX_REMEMBERED = 100_000;

interface Scan {
  readonly version: string;
  readonly stamp: string;
  readonly names: readonly string[];
  readonly statuses: readonly FileStatus[];
  /** The stamps of its ignore sources. Absent if a source or an entry was too new to trust. */
  readonly sourceStamps?: string;
}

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

function sourcesIn(folder: string, names: readonly string[]): Omit<IgnoreSource, "stamp">[] {
  const sources: Omit<IgnoreSource, "stamp">[] = [];
  if (names.includes(".git")) {
    const from = (base: string, path: string): string =>
      path.startsWith("/") ? path : `${base}/${path}`;
    const git = from(
      folder,
      /^gitdir: (.{1,2000})/.exec(smallText(`${folder}/.git`))?.[1] ?? ".git",
    );
    const common = from(git, smallText(`${git}/commondir`).trim().slice(0, 2000) || ".");
    sources.push({ role: "index", path: `${git}/index` }, {
      role: "exclude",
      path: `${common}/info/exclude`,
    });
  }
  if (names.includes(".gitignore")) {
    sources.push({ role: "gitignore", path: `${folder}/.gitignore` });
  }
  return sources;
}

/** Lists folders. It remembers each scan, and answers `same` for a folder that has not changed. */
export class Lister {
  readonly #scans = new Map<string, Scan>();
  readonly #epoch = Math.random().toString(36).slice(2);
  #versions = 0;

  list(workspace: string, folders: readonly Folder[]): Uint8Array {
    if (this.#scans.size > MAX_REMEMBERED) this.#scans.clear();
    const deadline = performance.now() + SLICE_MS;
    const answers: string[] = [];
    let length = 0;
    for (const { path, known } of folders) {
      const answer = JSON.stringify(this.#scan(path ? `${workspace}/${path}` : workspace, known));
      answers.push(answer.length > MAX_LISTING_LENGTH ? '"crowded"' : answer);
      length += answer.length;
      if (length > BATCH_LENGTH || performance.now() > deadline) break;
    }
    return new TextEncoder().encode(`[${answers.join()}]`);
  }

  #scan(folder: string, known: string | undefined): Listed {
    const settledBy = Date.now() - SETTLING_MS;
    const settled = (status: FileStatus): string =>
      status.changedAt < settledBy ? `${identityOf(status)} ${status.changedAt}` : "";
    const own = statusOf(folder);
    if (own.kind !== "folder") return "unreadable";
    const last = this.#scans.get(folder);
    let names: readonly string[];
    try {
      names = last?.stamp && last.stamp === settled(own) ? last.names : namesIn(folder);
    } catch {
      return "unreadable";
    }
    if (names.length > MAX_FOLDER_ENTRIES) return "crowded";

    const statuses = statusesIn(folder, names);
    const sources = sourcesIn(folder, names).flatMap((source) => {
      const status = statusOf(source.path);
      return ["file", "large"].includes(status.kind) ? [{ ...source, stamp: settled(status) }] : [];
    });
    const sourceStamps = sources.map(({ stamp }) => stamp || "fresh").join();
    if (
      last && last.version === known && last.names === names &&
      last.sourceStamps === sourceStamps &&
      statuses.every((status, index) => isUnchanged(last.statuses[index]!, status))
    ) return "same";

    const entries = statuses.map((status, index) => {
      const { kind, mode, size } = status;
      return {
        name: names[index]!,
        kind,
        mode,
        size,
        origin: originOf(status),
        stamp: hasContent(status) ? settled(status) : kind,
      };
    });
    const version = `${this.#epoch}.${++this.#versions}`;
    const fresh = [...entries, ...sources].some(({ stamp }) => !stamp);
    this.#scans.set(folder, {
      version,
      stamp: settled(own),
      names,
      statuses,
      sourceStamps: fresh ? undefined : sourceStamps,
    });
    return { version, entries, sources };
  }
}
