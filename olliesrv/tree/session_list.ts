import { attempt } from "../../lib/base/errors.ts";
import { withDefaults } from "../session/config.ts";
import { DEFAULT_AGENT } from "../session/journal/records.ts";
import type { Sessions } from "../session/sessions.ts";
import { defaultModel } from "../session/turn/model_access.ts";

/** A line of `s/ps`. */
export interface ListedSession {
  readonly name: string;
  readonly state: string;
  readonly cwd: string;
  readonly host?: string;
  readonly backend?: string;
  readonly model?: string;
  readonly agent: string;
  /** For a subagent, the name of the session that started it, or its id once that has ended. */
  readonly parent?: string;
  /** When its journal last grew, in milliseconds since 1970. */
  readonly updated: number;
}

/** Loads no journal. */
export function listSessions(sessions: Sessions): ListedSession[] {
  const defaults = defaultModel();
  const names = new Map(Array.from(sessions.entries(), ([name, { id }]) => [id, name]));
  return Array.from(sessions.entries(), ([name, { state, summary, journal }]) => ({
    name,
    state,
    cwd: summary.cwd,
    host: summary.remote?.host,
    ...withDefaults(summary.settings, defaults),
    agent: summary.settings.agent ?? DEFAULT_AGENT,
    parent: summary.parent && (names.get(summary.parent) ?? summary.parent),
    updated: attempt(() => Deno.statSync(journal.path).mtime?.getTime()) ?? 0,
  }));
}
