import type { Flags } from "../../lib/cli/command.ts";
import { SANDBOX_FLAGS } from "../../lib/policy/flags.ts";

/** The flags whose values can also be changed after the session is created. */
export const AGENT_FLAGS = {
  name: { value: "NAME", help: "the session's name (default: one made from the time)" },
  backend: { value: "BACKEND", help: "where the model runs; see the file backends" },
  model: { value: "MODEL", help: "the model (default: OLLIE_MODEL, else the backend's own)" },
  agent: { value: "AGENT", help: "an agent from the config folder's agents/" },
} as const satisfies Flags;

/** The keys of `s/new`, which are also the flags of the commands that make a session. */
export const SESSION_FLAGS = { ...SANDBOX_FLAGS, ...AGENT_FLAGS } as const satisfies Flags;
