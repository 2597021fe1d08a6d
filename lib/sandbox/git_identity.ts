import { findHostProgram } from "../host/processes/programs.ts";
import { quoteConfig } from "./grants/git_config.ts";

const TIMEOUT_MS = 2000;

/** Builds a git config with only the user's name and email, since their own may hold tokens. */
export async function gitIdentity(workspace: string, writable: readonly string[]): Promise<string> {
  const git = findHostProgram("git", writable);
  if (!git) return "";
  const asked = await new Deno.Command(git, {
    // Run in the workspace, so that an `includeIf` selects the identity that the user has there.
    args: ["config", "--global", "--includes", "-z", "--get-regexp", "^user\\.(name|email)$"],
    cwd: workspace,
    stdin: "null",
    signal: AbortSignal.timeout(TIMEOUT_MS),
  }).output().catch(() => undefined);
  const entries = new TextDecoder().decode(asked?.stdout).matchAll(/user\.(\w+)\n([^\0]*)\0/g);
  const lines = Array.from(entries, ([, key, value]) => `\t${key} = ${quoteConfig(value!)}\n`);
  return `[user]\n${lines.join("")}`;
}
