/** Decides what tools may change. Pure. Every path is bytes, and has no link in its folders. */
import type { Tree } from "../../plan/helper_plan.ts";
import { bytesOf, encodePath } from "../calls/bytes.ts";

const isWithin = (path: string, tree: string): boolean =>
  path.startsWith(tree) &&
  (path.length === tree.length || path[tree.length] === "/" || tree === "/");

const decoder = new TextDecoder();

/**
 * Reduces the spellings that may mean one file to one: a file system may ignore case and Unicode
 * form, and /proc adds a remark to a name that was removed.
 */
function folded(path: string): string {
  const bare = path.replace(/ \(deleted\)$/, "");
  if (!/[\x80-\xff]/.test(bare)) return bare.toLowerCase();
  return decoder.decode(bytesOf(bare)).replace(/\p{Default_Ignorable_Code_Point}/gu, "")
    .normalize("NFD").toLowerCase().toUpperCase().toLowerCase();
}

export class FileRules {
  readonly #trees: readonly Tree[];

  constructor(trees: readonly Tree[]) {
    this.#trees = trees.map(({ path, kind }) => {
      return { kind, path: kind === "closed" ? folded(encodePath(path)) : encodePath(path) };
    });
  }

  kindOf(path: string): Tree["kind"] {
    const anySpelling = folded(path);
    const holds = (tree: Tree): boolean =>
      isWithin(tree.kind === "closed" ? anySpelling : path, tree.path);
    return this.#trees.findLast(holds)?.kind ?? "closed";
  }

  /** Whether the file's content and attributes may change. */
  mayChange(path: string): boolean {
    return this.kindOf(path) !== "closed";
  }

  /** Whether the name may be made or removed. */
  mayName(path: string): boolean {
    return this.mayChange(path) && this.mayChange(path.slice(0, path.lastIndexOf("/")) || "/");
  }

  /** Whether the name may be moved, replaced or made a link, which would move all below it too. */
  mayMove(path: string): boolean {
    const anySpelling = folded(path);
    return this.mayName(path) &&
      !this.#trees.some((tree) => tree.kind === "closed" && isWithin(tree.path, anySpelling));
  }
}
