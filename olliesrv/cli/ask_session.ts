import type { Client } from "../../lib/9p/client.ts";
import { ERRORS, NinepError } from "../../lib/9p/errors.ts";
import type { FlagValues } from "../../lib/cli/command.ts";
import { messageOf, UsageError, UserError } from "../../lib/host/errors.ts";
import { shellQuote } from "../../lib/host/shell_quote.ts";
import { SandboxRefused } from "../../lib/sandbox/controls.ts";
import { requestFromFlags, SANDBOX_FLAGS } from "../../lib/sandbox/flags.ts";
import type { SandboxRequest } from "../../lib/sandbox/policy.ts";
import { backendVariables } from "../providers/settings.ts";
import type { SESSION_FLAGS } from "../session/session_flags.ts";

export type SessionFlags = FlagValues<typeof SESSION_FLAGS> & { readonly session?: string };

/** A new session's sandbox, whose policy is read here, or the name of a session to continue. */
export async function targetOf(flags: SessionFlags): Promise<SandboxRequest | string> {
  if (flags.session === undefined) return await requestFromFlags(flags, Deno.cwd());
  const fixed = [...Object.keys(SANDBOX_FLAGS), "name"].find((name) => name in flags);
  if (!fixed) return flags.session;
  throw new UsageError(
    `--${fixed} is settled when a session is made; leave it out, or leave out --session`,
  );
}

function pairsOf(values: Record<string, string | undefined>, quote = shellQuote): string {
  return Object.entries(values)
    .map(([key, value]) => value === undefined ? "" : `${key}=${quote(value)}\n`).join("");
}

async function lend(client: Client, name: string, { policy }: SandboxRequest): Promise<void> {
  const env = Deno.env.toObject();
  const passed = ["PATH", "SSH_AUTH_SOCK", ...policy.env?.pass ?? []];
  const loan = {
    ...Object.fromEntries(Object.entries(env).filter(([variable]) => passed.includes(variable))),
    ...backendVariables(env),
  };
  await client.writeFile(["s", name, "lend"], JSON.stringify(loan));
}

async function requestOf(client: Client, name: string): Promise<SandboxRequest> {
  try {
    return JSON.parse(await client.readText(["s", name, "request"]));
  } catch (error) {
    if (!(error instanceof NinepError && error.message === ERRORS.notFound)) throw error;
    throw new UserError(`no session is named ${name}; olliesrv read s/idx lists them`);
  }
}

async function makeSession(client: Client, pairs: string): Promise<string> {
  try {
    return (await client.request("s/new", pairs)).slice(0, -1);
  } catch (error) {
    // An unusable workspace is a refused sandbox, as for toolsrv run. 9P carries only the text.
    const [, fault] = /^Invalid argument: (the workspace .*)$/s.exec(messageOf(error)) ?? [];
    throw fault ? new SandboxRefused(fault) : error;
  }
}

/** Makes or finds the session, lends it this client's keys and variables, and gives its name. */
export async function prepareSession(
  client: Client,
  target: SandboxRequest | string,
  { name, backend, model, agent }: SessionFlags,
): Promise<string> {
  if (typeof target !== "string") {
    const pairs = pairsOf({ request: JSON.stringify(target), name, backend, model, agent });
    const made = await makeSession(client, pairs);
    await lend(client, made, target);
    return made;
  }
  await lend(client, target, await requestOf(client, target));
  const changes = pairsOf({ backend, model, agent }, (value) => {
    if (value.includes("\n")) throw new UsageError("a flag's value cannot hold a line break");
    return value;
  });
  if (changes) await client.writeFile(["s", target, "cfg"], changes);
  return target;
}
