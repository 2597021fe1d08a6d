/** Guards the files that Ollie is started from or sends to other hosts, which run unconfined. */
import { basename, dirname, join, resolve } from "node:path";
import { canonicalPath, isWithin } from "../../host/files/paths.ts";
import { exists } from "../../host/files/probes.ts";
import { besideProgram, programFile, SOURCE_ENTRIES } from "../../host/self.ts";
import type { Verdicts } from "../../policy/controls.ts";
import { accessTo } from "./rules.ts";
import type { SandboxSpec } from "./spec.ts";

const ARTIFACT_NAMES = ["linux", "darwin"]
  .flatMap((os) => ["x86_64", "aarch64"].map((arch) => `toolsrv-${os}-${arch}`));

/** The program files, present or not, that lie in a `writable` tree. `named` is OLLIE_ARTIFACTS. */
export function programsIn(writable: readonly string[], named: string | undefined): string[] {
  const folder = named ? resolve(named) : besideProgram();
  // A mount cannot cover an absent file, so protect the folder too, unless it contains a grant.
  const isApart = named && !writable.some((tree) => isWithin(tree, canonicalPath(folder)));
  const paths = [
    ...isApart ? [folder] : [],
    ...ARTIFACT_NAMES.map((name) => join(folder, name)),
    programFile() ?? [],
  ].flat();
  return [...new Set(paths)].filter((path) =>
    writable.some((tree) => isWithin(path, tree) || isWithin(canonicalPath(path), tree))
  );
}

/** Whether `path` is in the `dist` of Ollie's own checkout, where a build must be able to write. */
export function isBuildOutput(path: string): boolean {
  return [path, dirname(path)].some((folder) =>
    basename(folder) === "dist" && exists(join(folder, "..", SOURCE_ENTRIES.toolsrv))
  );
}

/** A warning about the program files that tools can change despite the rules. */
export function programNotes({ programs, rules }: SandboxSpec, { protect }: Verdicts): string[] {
  const open = programs.filter((path) =>
    exists(path) &&
    (protect.level !== "enforced" || accessTo(rules, canonicalPath(path)) === "write")
  );
  return open.length === 0 ? [] : [
    `tools can change ${open.join(", ")}, which Ollie later runs outside the sandbox; a change ` +
    "is reported. To prevent it, use a copy outside every writable folder",
  ];
}
