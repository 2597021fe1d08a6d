import { dirname, join } from "node:path";
import { exists } from "./probes.ts";

export function instructionFileIn(folder: string): string | undefined {
  return ["AGENTS.md", "CLAUDE.md"].map((name) => join(folder, name)).find(exists);
}

/**
 * The instruction files from the root of the repository that holds `workspace` down to its parent.
 * A sandbox cannot tell that they exist. This runs unconfined, so it opens none of them.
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
