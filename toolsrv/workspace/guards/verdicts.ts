/** Decides what a guarded path is to hold, given what it held before tools ran. */
import { basename, dirname } from "node:path";
import { toBytes } from "../../../lib/base/bytes.ts";
import { followLinks } from "../../../lib/host/files/links.ts";
import { isWithin } from "../../../lib/host/files/paths.ts";
import { exists, isFolder } from "../../../lib/host/files/probes.ts";
import { isWorktreeRecord } from "../../../lib/sandbox/grants/git.ts";
import { formatConfig, parseConfig } from "../../../lib/sandbox/grants/git_config.ts";
import { ABSENT, type Entry, entryWith, isSame, type Role, textOf } from "./entries.ts";
import { isHarmless, leadsAstray, REBASE_FILES } from "./harmless.ts";
import { type Guarded, namedBy } from "./survey.ts";

export interface Change extends Guarded {
  readonly tree: string;
  /** Undefined for a path that was not guarded before, as in a new repository. */
  readonly before: Entry | undefined;
  readonly now: Entry;
  /** True when the path's repository is the one that was there before, and is still whole. */
  readonly isIntact: boolean;
}

const canRestore = (entry: Entry | undefined): entry is Entry =>
  entry?.kind === "file" || entry?.kind === "link";

/** What was there before, or nothing. A repository that was deleted gets nothing back. */
function restored({ before, now, isIntact }: Change): Entry {
  if (isIntact && canRestore(before)) return before;
  return now.kind === "folder" ? now : ABSENT;
}

function hook(change: Change): Entry {
  const { before, now, path, tree } = change;
  const wasUntracked = canRestore(before) && !before.tracked;
  const staysInside = now.kind !== "link" ||
    !leadsAstray(path) && isWithin(followLinks(path).real, tree);
  if (now.tracked && !wasUntracked && staysInside) return now;
  return now.kind === "absent" && before?.tracked ? now : restored(change);
}

function step(change: Change): Entry {
  const { before, now, isIntact } = change;
  if (before?.kind === "link" || now.kind === "link") return hook(change);
  // A file in a folder's place would keep the folder's hooks from being put back.
  return isIntact && before?.kind === "folder" && now.kind === "other" ? ABSENT : now;
}

function pointer(change: Change): Entry {
  const { before, now, path } = change;
  if (now.kind === "absent" || now.kind === "folder") return now;
  const isOtherPointer = canRestore(before) && !isSame(before, now);
  if (isOtherPointer && before.leadsTo && exists(`${before.leadsTo}/HEAD`)) {
    if (followLinks(namedBy(path, before) ?? path).real === before.leadsTo) return before;
  }
  if (now.kind === "other" || (now.kind === "link" && !isFolder(path))) return ABSENT;
  const named = namedBy(path, now);
  return named && leadsAstray(named) ? ABSENT : now;
}

function commondir(change: Change): Entry {
  const { before, now, gitFolder, path } = change;
  const isUsual = now.kind === "file" && isWorktreeRecord(gitFolder) &&
    now.leadsTo === dirname(dirname(gitFolder)) && !leadsAstray(namedBy(path, now)!);
  if (isUsual) return now;
  // Unchanged, it is here because a link on its way now leads it elsewhere.
  return before && isSame(before, now) ? ABSENT : restored(change);
}

function config(change: Change): Entry {
  const { before, now, gitFolder, tree, isIntact } = change;
  if (now.kind === "absent" && basename(change.path) === "config") return restored(change);
  const settings = now.kind === "other" ? undefined : parseConfig(textOf(now));
  if (!settings || now.kind === "link") return restored(change);
  const old = parseConfig(textOf(before ?? ABSENT)) ?? [];
  const [was, is] = [old, settings].map((all) =>
    all.filter((setting) => !isHarmless(setting, gitFolder, tree)).map((s) => JSON.stringify(s))
  ) as [string[], string[]];
  if (isIntact && canRestore(before)) {
    if (was.join() === is.join()) return now;
    const known = new Set(old.map((setting) => JSON.stringify(setting)));
    const added = settings.filter((each) =>
      isHarmless(each, gitFolder, tree) && !known.has(JSON.stringify(each))
    );
    return added.length === 0 || before.kind !== "file" ? before : entryWith(
      "file",
      before.mode,
      toBytes(`${textOf(before).trimEnd()}\n${formatConfig(added)}`),
    );
  }
  const kept = settings.filter((setting) =>
    isHarmless(setting, gitFolder, tree) || was.includes(JSON.stringify(setting))
  );
  if (kept.length === settings.length) return now;
  return kept.length === 0 ? ABSENT : entryWith("file", now.mode, toBytes(formatConfig(kept)));
}

function rebase({ before, now, path }: Change): Entry {
  if (now.kind === "absent" || now.kind === "folder") return now;
  const harmless = REBASE_FILES[`${basename(dirname(path))}/${basename(path)}`];
  if (now.kind !== "file" || !harmless) return ABSENT;
  const old = new Set(textOf(before ?? ABSENT).split("\n"));
  const lines = textOf(now).split("\n");
  const kept = lines.filter((line) => old.has(line) || harmless.test(line));
  if (kept.length === lines.length) return now;
  return kept.length <= 1 && !path.endsWith("todo")
    ? ABSENT
    : entryWith("file", now.mode, toBytes(kept.join("\n")));
}

const unjudged = ({ now }: Change): Entry => now;

/** Each returns `now` itself when the change may stay. */
export const VERDICTS: Record<Role, (change: Change) => Entry> = {
  step,
  pointer,
  commondir,
  config,
  hook,
  helper: hook,
  rebase,
  hooks: unjudged,
  record: unjudged,
};
