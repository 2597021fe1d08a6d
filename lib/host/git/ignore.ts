/** Git's ignore rules. Pure, and safe on any input. */
import { toBytes } from "../../base/bytes.ts";
import {
  ANY_RUN,
  matchesName,
  matchesPath,
  parseWildcards,
  type PathPattern,
} from "./wildcards.ts";

/** A longer line is dropped, which bounds the cost of one match. */
const MAX_RULE_BYTES = 1024;
const BOM = "\xef\xbb\xbf";

interface Rule {
  readonly pattern: PathPattern;
  /** True if the pattern is for the whole path, and not for its last name. */
  readonly anchored: boolean;
  readonly onlyFolders: boolean;
  readonly negated: boolean;
}

/** The rules of a `.gitignore` or of `info/exclude`. */
export interface IgnoreFile {
  /** How many names lead from the top of the checkout to the folder that the rules start at. */
  readonly depth: number;
  /** The last rule comes first, since it decides. */
  readonly rules: readonly Rule[];
}

/** One character for each byte: git matches bytes, so `?` does not match `é`. */
const byteString = (bytes: Uint8Array): string =>
  bytes.reduce((text, byte) => text + String.fromCharCode(byte), "");

function parseRule(line: string): Rule | undefined {
  if (line.startsWith("#") || line.length > MAX_RULE_BYTES) return undefined;
  const negated = line.startsWith("!");
  const trimmed = line.slice(negated ? 1 : 0).replace(/(\\.)| +$/gs, "$1");
  const onlyFolders = trimmed.endsWith("/");
  const text = onlyFolders ? trimmed.slice(0, -1) : trimmed;
  const pattern = text && parseWildcards(text.replace(/^\//, ""));
  return pattern ? { pattern, anchored: text.includes("/"), onlyFolders, negated } : undefined;
}

/** `folder` is where the rules apply, from the top of the checkout. It is "" for the top itself. */
export function parseIgnoreFile(content: Uint8Array, folder: string): IgnoreFile {
  const text = byteString(content);
  const lines = text.slice(text.startsWith(BOM) ? BOM.length : 0).split(/\r?\n|\r$/);
  return {
    depth: folder ? folder.split("/").length : 0,
    rules: lines.flatMap((line) => parseRule(line) ?? []).reverse(),
  };
}

/**
 * Whether the rules ignore `path` itself. All that lies in an ignored folder is ignored too, which
 * the caller learns on its way down. `files` are `info/exclude` and then those of the folders above
 * `path`, outermost first.
 */
export function isIgnored(files: readonly IgnoreFile[], path: string, isFolder: boolean): boolean {
  const names = (/[\u0080-\uffff]/.test(path) ? byteString(toBytes(path)) : path).split("/");
  const name = names.at(-1)!;
  for (const { depth, rules } of files.toReversed()) {
    const below = names.slice(depth);
    for (const { pattern, anchored, onlyFolders, negated } of rules) {
      if (onlyFolders && !isFolder) continue;
      const only = pattern[0]!;
      if (anchored ? matchesPath(pattern, below) : only === ANY_RUN || matchesName(only, name)) {
        return !negated;
      }
    }
  }
  return false;
}
