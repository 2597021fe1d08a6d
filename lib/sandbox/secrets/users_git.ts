/** Asks the user's git for their settings. */
import { toText } from "../../base/bytes.ts";
import { findHostProgram, isBeyondReach } from "../../host/processes/programs.ts";
import type { Setting } from "../grants/git_config.ts";

const TIMEOUT_MS = 2000;

export interface UsersSetting extends Setting {
  /** `global` or `system`. */
  readonly scope: string;
  readonly file: string;
}

/** Asks git itself, so that each `includeIf` is decided as for the user. Undefined if git fails. */
async function listSettings(git: string, cwd: string): Promise<UsersSetting[] | undefined> {
  const asked = await new Deno.Command(git, {
    args: ["config", "--list", "--show-scope", "--show-origin", "-z"],
    cwd,
    stdin: "null",
    signal: AbortSignal.timeout(TIMEOUT_MS),
  }).output().catch(() => undefined);
  if (!asked?.success) return undefined;
  const entries = toText(asked.stdout).matchAll(/(\w+)\0([^\0]*)\0([^\n\0]+)(?:\n([^\0]*))?\0/g);
  // Apple's git has a file of its own, of unknown scope, which names the keychain's helper.
  return [...entries].filter(([, scope]) => ["global", "system", "unknown"].includes(scope!))
    .map(([, scope, origin, key, value]) => (
      { scope: scope!, file: origin!.replace(/^file:/, ""), key: key!, value }
    ));
}

export async function usersSettings(
  workspace: string,
  writable: readonly string[],
): Promise<UsersSetting[]> {
  const git = findHostProgram("git", writable);
  // A repository whose config is broken must not cost the user's own settings.
  return git && (await listSettings(git, workspace) ?? await listSettings(git, "/")) || [];
}

/** The settings that may be obeyed outside the sandbox, since no tool can have written them. */
export async function trustedSettings(
  workspace: string,
  writable: readonly string[],
): Promise<Setting[]> {
  return (await usersSettings(workspace, writable)).filter(({ file }) =>
    isBeyondReach(file, writable)
  );
}
