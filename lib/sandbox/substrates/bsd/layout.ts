import { dirname, join } from "node:path";
import { accessTo, type PathRule } from "../../grants/rules.ts";
import type { SandboxSpec } from "../../grants/spec.ts";

/** The part of a spec that a Seatbelt profile or a jail is built from. */
export type Layout = Pick<SandboxSpec, "rules" | "links" | "pinned" | "stateFolder">;

export const tempOf = ({ stateFolder }: Layout): string => join(stateFolder, "tmp");

/** The layout's rules, followed by a rule for the private temp folder. */
export function rulesWithTemp(layout: Layout): PathRule[] {
  return [...layout.rules, { path: tempOf(layout), access: "write", origin: "sandbox" }];
}

/** The folders above `path`, outermost first, without the root. */
export function ancestorsOf(path: string): string[] {
  const parent = dirname(path);
  return parent === "/" ? [] : [...ancestorsOf(parent), parent];
}

/** The writable folders that must not be renamed, or a guarded path would escape its rule. */
export function fixedFolders({ rules, pinned }: Layout): string[] {
  const guarded = [...rules.filter((rule) => rule.restricts).map((rule) => rule.path), ...pinned];
  return [...new Set(guarded.flatMap(ancestorsOf))]
    .filter((path) => accessTo(rules, path) === "write");
}
