import ignore, { type Ignore } from "ignore";
import { attempt } from "../../lib/base/errors.ts";
import { FileError } from "../../lib/protocol/errors.ts";
import { MAX_FILE_BYTES } from "../../lib/protocol/files.ts";
import type { GuestFiles } from "../../lib/sandbox/guest/files.ts";
import type { IgnoreSource } from "../../lib/sandbox/guest/tree_messages.ts";
import { trackedPaths } from "./git_index.ts";
import { hashOf } from "./store.ts";

const MAX_RULES_BYTES = 128 * 1024;
/** Each wildcard multiplies the cost of a match, and tools can write the ignore files. */
const MAX_WILDCARDS = 4;

/** The ignore patterns or tracked paths that one source file gives for `folder`. */
export interface Rules extends IgnoreSource {
  readonly folder: string;
  readonly hash: string;
  readonly patterns?: Ignore;
  readonly tracked?: ReadonlySet<string>;
}

export async function loadRules(
  files: GuestFiles,
  folder: string,
  source: IgnoreSource,
  old: readonly Rules[],
): Promise<Rules> {
  const last = old.find(({ path }) => path === source.path);
  if (source.stamp && last?.stamp === source.stamp) return last;
  const isIndex = source.role === "index";
  const { data } = await files.read(source.path, 0, isIndex ? MAX_FILE_BYTES : MAX_RULES_BYTES)
    .catch((error) => {
      if (error instanceof FileError) return { data: new Uint8Array() };
      throw error;
    });
  const hash = hashOf(data);
  if (last?.hash === hash) return { ...last, ...source };
  if (isIndex) return { ...source, folder, hash, tracked: trackedPaths(data) };
  const lines = new TextDecoder().decode(data).split(/\r?\n/)
    .filter((line) => (line.match(/\*+/g)?.length ?? 0) <= MAX_WILDCARDS);
  const patterns = ignore({ ignorecase: false, allowRelativePaths: true }).add(lines);
  return { ...source, folder, hash, patterns };
}

const under = (folder: string, path: string): string =>
  folder ? path.slice(folder.length + 1) : path;

/** `rules` are ordered outermost first, and the innermost one that matches decides. */
export function isIgnored(rules: readonly Rules[], path: string, isFolder: boolean): boolean {
  for (const { folder, patterns } of rules.toReversed()) {
    const verdict = attempt(() => patterns?.test(under(folder, path) + (isFolder ? "/" : "")));
    if (verdict?.ignored || verdict?.unignored) return verdict.ignored;
  }
  return false;
}

export function isTracked(rules: readonly Rules[], path: string): boolean {
  return rules.some(({ folder, tracked }) => tracked?.has(under(folder, path)));
}
