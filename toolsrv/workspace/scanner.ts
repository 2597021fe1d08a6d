import { attempt, UserError } from "../../lib/base/errors.ts";
import { canonicalPath, dataFolder } from "../../lib/host/files/paths.ts";
import type { GuestFiles } from "../../lib/sandbox/guest/files.ts";
import type { Listing } from "../../lib/sandbox/guest/tree_messages.ts";
import { isIgnored, isTracked, loadRules, type Rules } from "./ignore_rules.ts";
import { MAX_BYTES, MAX_ENTRIES, omissionNotices, REASONS } from "./notices.ts";
import {
  type Omission,
  pathIn,
  type StatCache,
  type Store,
  type Tree,
  type TreeEntry,
} from "./store.ts";

/** With fewer new entries, rereading the files after a restart is cheaper than saving the cache. */
const WORTH_SAVING = 200;

/** The scan of one folder. It stays valid while its listing and its `scope` are unchanged. */
interface FolderScan {
  readonly listing: Listing;
  readonly ownRules: readonly Rules[];
  /** A key made from all the ignore rules that applied. */
  readonly scope: string;
  readonly tree: Tree;
  readonly folders: { name: string; mode: number; ignored: boolean }[];
  readonly omitted: [string, Omission][];
  /** Paths that may be git repositories: this folder, and the ignored folders in it. */
  readonly repositories: Set<string>;
  bytes: number;
  /** The hash of `tree`. Absent until the current `tree` is stored. */
  hash?: string;
}

interface Visit {
  readonly path: string;
  readonly known?: string;
  readonly rules: readonly Rules[];
  readonly ignored: boolean;
  /** The hash of the folder's tree in the previous checkpoint. */
  readonly earlier?: string;
  readonly slot?: { readonly parent: FolderScan; readonly name: string; readonly mode: number };
  result?: FolderScan | Omission;
}

export interface Scanned {
  readonly id: string;
  readonly notices: string[];
  /** The folders that may be git repositories, shallow ones first. */
  readonly repositories: string[];
}

/** One scan's running state. */
interface Pass {
  readonly unread: { path: string; name: string; stamp: string; scan: FolderScan }[];
  entries: number;
  bytes: number;
}

function omit(scan: FolderScan, name: string, path: string, why: Omission, origin?: string): void {
  scan.tree.set(name, { kind: "omitted", why, origin });
  if (why !== "ignored") scan.omitted.push([path, why]);
}

/** Walks one workspace through its guest, level by level, and stores what is new. */
export class Scanner {
  readonly #stats: StatCache;
  readonly #ownData = canonicalPath(dataFolder());
  #scans = new Map<string, FolderScan>();
  #unsaved = 0;

  constructor(private readonly store: Store, readonly workspace: string) {
    this.#stats = store.statCache();
  }

  /** After a failure, this scanner must not be used again. */
  async scan(files: GuestFiles, signal: AbortSignal): Promise<Scanned> {
    const pass: Pass = { unread: [], entries: 0, bytes: 0 };
    const visits = await this.#walk(files, pass, signal);
    await this.#read(files, pass, signal);
    const omitted: [string, Omission][] = [];
    this.#scans = new Map();
    let tree = "";
    for (const { path, slot, result = "full" } of visits.toReversed()) {
      let entry: TreeEntry;
      if (typeof result === "string") {
        if (!slot) {
          throw new UserError(`no checkpoint covers ${this.workspace}: it is ${REASONS[result]}`);
        }
        entry = { kind: "omitted", why: result };
        omitted.push([path, result]);
      } else {
        tree = result.hash ??= this.store.putTree(result.tree);
        entry = { kind: "folder", mode: slot?.mode ?? 0, hash: tree };
        for (const each of result.omitted) omitted.push(each);
        if (!result.omitted.some(([, why]) => why === "full")) this.#scans.set(path, result);
      }
      if (slot && JSON.stringify(slot.parent.tree.get(slot.name)) !== JSON.stringify(entry)) {
        slot.parent.tree.set(slot.name, entry);
        slot.parent.hash = undefined;
      }
    }
    const id = this.store.commit({ workspace: this.workspace, tree });
    if (this.#unsaved >= WORTH_SAVING) this.#saveStats();
    const repositories = visits
      .flatMap(({ result }) => typeof result === "object" ? [...result.repositories] : [])
      .map((path) => path ? `${this.workspace}/${path}` : this.workspace);
    return { id, notices: omissionNotices(omitted), repositories };
  }

  async #walk(files: GuestFiles, pass: Pass, signal: AbortSignal): Promise<Visit[]> {
    const latest = this.store.latest();
    const earlier = latest?.workspace === this.workspace ? latest.tree : undefined;
    const known = (path: string): string | undefined => this.#scans.get(path)?.listing.version;
    const visits: Visit[] = [{ path: "", known: known(""), rules: [], ignored: false, earlier }];
    for (let done = 0; done < visits.length && pass.entries < MAX_ENTRIES;) {
      const level = visits.slice(done);
      done = visits.length;
      for await (const [visit, listed] of files.tree.list(level, signal)) {
        if (pass.entries >= MAX_ENTRIES) break;
        const last = this.#scans.get(visit.path);
        const listing = listed === "same" ? last?.listing ?? "unreadable" : listed;
        if (typeof listing === "string") {
          visit.result = listing;
          continue;
        }
        const ownRules: Rules[] = [];
        for (const source of listing.sources) {
          ownRules.push(await loadRules(files, visit.path, source, last?.ownRules ?? []));
        }
        const rules = [...visit.rules, ...ownRules];
        const scope = [visit.ignored, ...rules.map(({ hash, folder }) => hash + folder)].join("\0");
        const before = last && last.hash === visit.earlier
          ? last.tree
          : attempt(() => visit.earlier ? this.store.tree(visit.earlier) : undefined);
        let scan: FolderScan;
        if (listed === "same" && last?.scope === scope && before === last.tree) {
          scan = last;
          pass.bytes += last.bytes;
        } else {
          scan = {
            listing,
            ownRules,
            scope,
            tree: new Map(),
            folders: [],
            omitted: [],
            repositories: new Set(),
            bytes: 0,
          };
          this.#classify(scan, { ...visit, rules }, before, pass);
        }
        visit.result = scan;
        pass.entries += listing.entries.length;
        for (const { name, mode, ignored } of scan.folders) {
          const [path, was] = [pathIn(visit.path, name), before?.get(name)];
          const earlier = was?.kind === "folder" ? was.hash : undefined;
          visits.push({
            path,
            known: known(path),
            rules,
            ignored,
            earlier,
            slot: { parent: scan, name, mode },
          });
        }
      }
    }
    return visits;
  }

  /** Sorts each entry into one of: omitted, a folder to visit, already stored, or to be read. */
  #classify(scan: FolderScan, visit: Visit, before: Tree | undefined, pass: Pass): void {
    for (const { name, kind, mode, size, origin, stamp } of scan.listing.entries) {
      if (kind === "absent") continue;
      const path = pathIn(visit.path, name);
      const was = before?.get(name);
      const ignored = visit.ignored || isIgnored(visit.rules, path, kind === "folder");
      const wasCovered = was !== undefined && was.kind !== "omitted";
      const lowered = name.toLowerCase();
      if (lowered === ".git" || lowered === "head") scan.repositories.add(visit.path);
      if (
        lowered === ".git" || kind === "special" || `${this.workspace}/${path}` === this.#ownData
      ) {
        omit(scan, name, path, "ignored", origin);
      } else if (ignored && !wasCovered && !isTracked(visit.rules, path)) {
        omit(scan, name, path, "ignored", origin);
        if (kind === "folder") scan.repositories.add(path);
      } else if (kind === "folder") scan.folders.push({ name, mode, ignored });
      else if (kind === "large" || kind === "unreadable") omit(scan, name, path, kind, origin);
      else if (pass.bytes + size > MAX_BYTES) omit(scan, name, path, "full", origin);
      else {
        pass.bytes += size;
        scan.bytes += size;
        const [readAt, hash = ""] = this.#stats.get(path) ?? [];
        if (
          stamp && readAt === stamp &&
          ((wasCovered && was.hash === hash) || this.store.has(hash, size))
        ) {
          scan.tree.set(name, { kind, mode, hash });
        } else pass.unread.push({ path, name, stamp, scan });
      }
    }
  }

  async #read(files: GuestFiles, { unread }: Pass, signal: AbortSignal): Promise<void> {
    let bytes = 0;
    for await (
      const [{ path, name, stamp, scan }, found] of files.tree.fetch(unread, { signal })
    ) {
      const { kind, mode, data } = found;
      bytes += data.length;
      // Check the total again, since the sizes in a listing come from the untrusted guest.
      if (bytes > MAX_BYTES) omit(scan, name, path, "full");
      else if (kind === "file" || kind === "link") {
        const hash = this.store.put(data);
        scan.tree.set(name, { kind, mode, hash });
        if (!stamp) continue;
        this.#stats.set(path, [stamp, hash]);
        this.#unsaved++;
      } else if (kind !== "absent") {
        omit(scan, name, path, kind === "large" ? kind : "unreadable");
      }
    }
  }

  #saveStats(): void {
    for (const path of this.#stats.keys()) {
      const cut = path.lastIndexOf("/");
      const scan = this.#scans.get(path.slice(0, Math.max(cut, 0)));
      if (!scan?.tree.has(path.slice(cut + 1))) this.#stats.delete(path);
    }
    this.store.saveStatCache(this.#stats);
    this.#unsaved = 0;
  }
}
