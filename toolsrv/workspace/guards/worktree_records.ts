/**
 * Keeps the records of worktrees that lie outside the tree. A sandbox cannot see a worktree that
 * was added after it started, so its git takes that one for deleted, and prunes the record.
 */
import { basename, dirname, resolve } from "node:path";
import { isWithin } from "../../../lib/host/files/paths.ts";
import { entriesOf, exists } from "../../../lib/host/files/probes.ts";
import { isWorktreeRecord, pointerTarget } from "../../../lib/sandbox/grants/git.ts";
import type { Baseline } from "./baseline.ts";
import { ABSENT, type Entry, keyOf, textOf } from "./entries.ts";
import type { PutBack } from "./put_back.ts";
import type { EntryReader } from "./tree_files.ts";

const PREFIX = keyOf("record", "");

const pointerIn = (record: string, gitdir: Entry): string => resolve(record, textOf(gitdir).trim());

/** The files of each record among `gitFolders` whose worktree is outside `tree`, by `keyOf`. */
export function readRecords(
  tree: string,
  gitFolders: readonly string[],
  reader: EntryReader,
): [string, Entry][] {
  return gitFolders.filter(isWorktreeRecord)
    .filter((record) => !isWithin(pointerIn(record, reader.read(`${record}/gitdir`)), tree))
    .flatMap((record) =>
      [...entriesOf(record).map(({ name }) => name), "logs/HEAD"]
        .filter((name) => !name.endsWith(".lock")).map((name) => `${record}/${name}`)
    )
    .map((path): [string, Entry] => [keyOf("record", path), reader.read(path)])
    .filter(([, { kind }]) => kind === "file");
}

/** Puts back each record whose worktree still points to it. */
export function restoreRecords({ entries }: Baseline, putBack: PutBack): void {
  const files = [...entries.entries().filter(([key]) => key.startsWith(PREFIX))]
    .map(([key, entry]) => ({ path: key.slice(PREFIX.length), entry }));
  const broken = files.filter(({ path, entry }) => {
    if (basename(path) !== "gitdir" || exists(path)) return false;
    const record = dirname(path);
    // A repository that was deleted whole is for an undo to bring back.
    return exists(`${dirname(dirname(record))}/HEAD`) &&
      pointerTarget(pointerIn(record, entry)) === record;
  }).map(({ path }) => dirname(path));
  for (const { path, entry } of files) {
    if (!broken.some((record) => isWithin(path, record)) || exists(path)) continue;
    putBack.replace(path, ABSENT, entry, "removed");
  }
}
