import { dirname, join } from "node:path";
import { exists } from "./probes.ts";

export function instructionFileIn(folder: string): string | undefined {
  return ["AGENTS.md", "CLAUDE.md"].map((name) => join(folder, name)).find(exists);
}

/**
 * Finds the instruction files from the repository's root down to the parent of `workspace`, which a
 * sandbox cannot see. This code runs unconfined, so it opens none of them.
 */
export function instructionsAbove(workspace: string): string[] {
  const files: string[] = [];
  for (let folder = workspace; !exists(join(folder, ".git"));) {
    if (folder === dirname(folder)) return [];
    folder = dirname(folder);
    const file = instructionFileIn(folder);
    if (file) files.unshift(file);
  }
  return files;
}
