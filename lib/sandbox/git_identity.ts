import { findHostProgram } from "../host/processes/programs.ts";

const PATIENCE_MS = 2000;

function quoted(value: string): string {
  return `"${value.replace(/["\\]/g, "\\$&").replaceAll("\n", "\\n")}"`;
}

/** A git config with the user's name and address and nothing else, since theirs may hold tokens. */
export async function gitIdentity(workspace: string, writable: readonly string[]): Promise<string> {
  const git = findHostProgram("git", writable);
  if (!git) return "";
  const asked = await new Deno.Command(git, {
    // From the workspace, so that an `includeIf` picks the identity that the user has there.
    args: ["config", "--global", "--includes", "-z", "--get-regexp", "^user\\.(name|email)$"],
    cwd: workspace,
    stdin: "null",
    signal: AbortSignal.timeout(PATIENCE_MS),
  }).output().catch(() => undefined);
  const entries = new TextDecoder().decode(asked?.stdout).matchAll(/user\.(\w+)\n([^\0]*)\0/g);
  const lines = Array.from(entries, ([, key, value]) => `\t${key} = ${quoted(value!)}\n`);
  return `[user]\n${lines.join("")}`;
}
