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

/** Fewer reads than this are cheaper to repeat after a restart than the stat cache is to save. */
const WORTH_SAVING = 200;

/** What was made of one folder. It holds for as long as its listing and its `scope` do. */
interface FolderScan {
  readonly listing: Listing;
  readonly ownRules: readonly Rules[];
  /** Sums up all the rules that applied. */
  readonly scope: string;
  readonly tree: Tree;
  readonly folders: { name: string; mode: number; ignored: boolean }[];
  readonly omitted: [string, Omission][];
  /** Paths that may be git repositories: its own, and those of the ignored folders in it. */
  readonly repositories: Set<string>;
  bytes: number;
  /** Absent while `tree` is not stored as it stands. */
  hash?: string;
}

interface Visit {
  readonly path: string;
  readonly known?: string;
  readonly rules: readonly Rules[];
  readonly ignored: boolean;
  /** Its tree in the checkpoint before. */
  readonly earlier?: string;
  readonly place?: { readonly parent: FolderScan; readonly name: string; readonly mode: number };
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
  readonly unread: { path: string; name: string; stamp: string; survey: FolderScan }[];
  entries: number;
  bytes: number;
}

function omit(
  survey: FolderScan,
  name: string,
  path: string,
  why: Omission,
  origin?: string,
): void {
  survey.tree.set(name, { kind: "omitted", why, origin });
  if (why !== "ignored") survey.omitted.push([path, why]);
}

/** Walks one workspace through its guest, level by level, and stores what is new. */
export class Scanner {
  readonly #stats: StatCache;
  readonly #ownData = canonicalPath(dataFolder());
  #surveys = new Map<string, FolderScan>();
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
    this.#surveys = new Map();
    let tree = "";
    for (const { path, place, result = "full" } of visits.toReversed()) {
      let entry: TreeEntry;
      if (typeof result === "string") {
        if (!place) {
          throw new UserError(`no checkpoint covers ${this.workspace}: it is ${REASONS[result]}`);
        }
        entry = { kind: "omitted", why: result };
        omitted.push([path, result]);
      } else {
        tree = result.hash ??= this.store.putTree(result.tree);
        entry = { kind: "folder", mode: place?.mode ?? 0, hash: tree };
        for (const each of result.omitted) omitted.push(each);
        if (!result.omitted.some(([, why]) => why === "full")) this.#surveys.set(path, result);
      }
      if (place && JSON.stringify(place.parent.tree.get(place.name)) !== JSON.stringify(entry)) {
        place.parent.tree.set(place.name, entry);
        place.parent.hash = undefined;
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
    const known = (path: string): string | undefined => this.#surveys.get(path)?.listing.version;
    const visits: Visit[] = [{ path: "", known: known(""), rules: [], ignored: false, earlier }];
    for (let done = 0; done < visits.length && pass.entries < MAX_ENTRIES;) {
      const level = visits.slice(done);
      done = visits.length;
      for await (const [visit, listed] of files.tree.list(level, signal)) {
        if (pass.entries >= MAX_ENTRIES) break;
        const last = this.#surveys.get(visit.path);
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
        let survey: FolderScan;
        if (listed === "same" && last?.scope === scope && before === last.tree) {
          survey = last;
          pass.bytes += last.bytes;
        } else {
          survey = {
            listing,
            ownRules,
            scope,
            tree: new Map(),
            folders: [],
            omitted: [],
            repositories: new Set(),
            bytes: 0,
          };
          this.#sort(survey, { ...visit, rules }, before, pass);
        }
        visit.result = survey;
        pass.entries += listing.entries.length;
        for (const { name, mode, ignored } of survey.folders) {
          const [path, was] = [pathIn(visit.path, name), before?.get(name)];
          const earlier = was?.kind === "folder" ? was.hash : undefined;
          visits.push({
            path,
            known: known(path),
            rules,
            ignored,
            earlier,
            place: { parent: survey, name, mode },
          });
        }
      }
    }
    return visits;
  }

  /** Decides for each entry whether it is left out, entered, known or to be read. */
  #sort(survey: FolderScan, visit: Visit, before: Tree | undefined, pass: Pass): void {
    for (const { name, kind, mode, size, origin, stamp } of survey.listing.entries) {
      if (kind === "absent") continue;
      const path = pathIn(visit.path, name);
      const was = before?.get(name);
      const ignored = visit.ignored || isIgnored(visit.rules, path, kind === "folder");
      const wasCovered = was !== undefined && was.kind !== "omitted";
      const lowered = name.toLowerCase();
      if (lowered === ".git" || lowered === "head") survey.repositories.add(visit.path);
      if (
        lowered === ".git" || kind === "special" || `${this.workspace}/${path}` === this.#ownData
      ) {
        omit(survey, name, path, "ignored", origin);
      } else if (ignored && !wasCovered && !isTracked(visit.rules, path)) {
        omit(survey, name, path, "ignored", origin);
        if (kind === "folder") survey.repositories.add(path);
      } else if (kind === "folder") survey.folders.push({ name, mode, ignored });
      else if (kind === "large" || kind === "unreadable") omit(survey, name, path, kind, origin);
      else if (pass.bytes + size > MAX_BYTES) omit(survey, name, path, "full", origin);
      else {
        pass.bytes += size;
        survey.bytes += size;
        const [readAt, hash = ""] = this.#stats.get(path) ?? [];
        if (
          stamp && readAt === stamp &&
          ((wasCovered && was.hash === hash) || this.store.has(hash, size))
        ) {
          survey.tree.set(name, { kind, mode, hash });
        } else pass.unread.push({ path, name, stamp, survey });
      }
    }
  }

  async #read(files: GuestFiles, { unread }: Pass, signal: AbortSignal): Promise<void> {
    let bytes = 0;
    for await (
      const [{ path, name, stamp, survey }, found] of files.tree.fetch(unread, { signal })
    ) {
      const { kind, mode, data } = found;
      bytes += data.length;
      // The sizes in a listing are only the guest's word.
      if (bytes > MAX_BYTES) omit(survey, name, path, "full");
      else if (kind === "file" || kind === "link") {
        const hash = this.store.put(data);
        survey.tree.set(name, { kind, mode, hash });
        if (!stamp) continue;
        this.#stats.set(path, [stamp, hash]);
        this.#unsaved++;
      } else if (kind !== "absent") {
        omit(survey, name, path, kind === "large" ? kind : "unreadable");
      }
    }
  }

  #saveStats(): void {
    for (const path of this.#stats.keys()) {
      const cut = path.lastIndexOf("/");
      const survey = this.#surveys.get(path.slice(0, Math.max(cut, 0)));
      if (!survey?.tree.has(path.slice(cut + 1))) this.#stats.delete(path);
    }
    this.store.saveStatCache(this.#stats);
    this.#unsaved = 0;
  }
}
