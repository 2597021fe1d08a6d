import { attempt, messageOf, UserError } from "../../base/errors.ts";
import { ignores, type IgnoreScope, scopeAt, scopeBelow, withOwnRules } from "./ignore_scope.ts";
import type { Report } from "./report.ts";

export interface Entry {
  readonly name: string;
  /** As results show it. A folder's ends with a slash. */
  readonly path: string;
  /** For a link, of what it leads to. */
  readonly type: "file" | "folder" | "other";
  readonly isLink: boolean;
  readonly isIgnored: boolean;
}

/** Sees each entry of one folder. To enter a subfolder, returns the visitor for that. */
export type Visitor = (entry: Entry) => Descent | undefined;

export interface Descent {
  readonly visitor: Visitor;
  /** True if the call named the subfolder, which is then searched whole even when ignored. */
  readonly named: boolean;
}

/** What goes before the names in the folder `path`: nothing for the workspace, else `a/b/`. */
export function prefixOf(path: string): string {
  const names = path.split("/").filter((name) => name !== "" && name !== ".");
  return (path.startsWith("/") ? "/" : "") + names.map((name) => `${name}/`).join("");
}

/** The refusal for a path that the call named, and that cannot be searched. */
export function cannotSearch(path: string, error: unknown): UserError {
  return new UserError(`cannot search ${path}: ${messageOf(error).replace(/ \(os error.*/s, "")}`);
}

function entryOf(prefix: string, listed: Deno.DirEntry, scope: IgnoreScope): Entry {
  const { name, isSymlink: isLink } = listed;
  const target = isLink ? attempt(() => Deno.statSync(prefix + name)) : listed;
  const type = target?.isFile ? "file" : target?.isDirectory ? "folder" : "other";
  const path = prefix + name + (type === "folder" ? "/" : "");
  return { name, path, type, isLink, isIgnored: ignores(scope, name, listed.isDirectory) };
}

const list = (prefix: string): Deno.DirEntry[] => [...Deno.readDirSync(prefix || ".")];

/** Visits the folder `start`, a result of `prefixOf`, in the order of the paths below it. */
export function walk(start: string, first: Visitor, report: Report): void {
  function visit(prefix: string, listing: Deno.DirEntry[], outer: IgnoreScope, visitor: Visitor) {
    const holds = (wanted: string): boolean => listing.some(({ name }) => name === wanted);
    const scope = withOwnRules(outer, `${prefix}.`, holds);
    const entries = listing.map((listed) => entryOf(prefix, listed, scope));
    for (const entry of entries.sort((a, b) => a.path < b.path ? -1 : 1)) {
      const descent = visitor(entry);
      if (!descent) continue;
      const inside = attempt(() => list(entry.path));
      if (!inside) report.skip("unreadable", entry.path);
      else visit(entry.path, inside, scopeBelow(scope, entry.name, descent.named), descent.visitor);
    }
  }

  let listing: Deno.DirEntry[];
  try {
    listing = list(start);
  } catch (error) {
    throw cannotSearch(start || ".", error);
  }
  visit(start, listing, scopeAt(start || "."), first);
}
