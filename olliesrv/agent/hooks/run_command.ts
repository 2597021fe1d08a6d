import { Buffer } from "node:buffer";
import { homedir } from "node:os";
import { isAbsolute } from "node:path";
import { attempt } from "../../../lib/base/errors.ts";
import { settlesWithin } from "../../../lib/base/waiting.ts";
import { configFolder } from "../../../lib/host/files/paths.ts";
import { spawnPiped } from "../../../lib/host/processes/piped_child.ts";
import { killDescendants } from "../../../lib/host/processes/process_tree.ts";
import { hostEnvironment, isBeyondReach } from "../../../lib/host/processes/programs.ts";
import { ownValues } from "../../../lib/policy/variables.ts";
import { type Budget, decode, headOf, withNotes } from "../../../lib/tools/clip.ts";
import type { Hook } from "./table.ts";

const BUDGET: Budget = { bytes: 16_000, lines: 400 };
/** How long to keep reading after a hook exits. A background child may never close the pipes. */
const DRAIN_MS = 250;

export interface HookContext {
  readonly signal: AbortSignal;
  /** The paths on this machine that the sandbox can write. */
  readonly writable: readonly string[];
}

/** Keeps the start of `stream`, and drains the rest so that the writer never blocks. */
function capture(stream: ReadableStream<Uint8Array>) {
  const reader = stream.getReader();
  const kept: Uint8Array[] = [];
  let size = 0;
  const read = async () => {
    for (let next = await reader.read(); !next.done; next = await reader.read()) {
      if (size <= BUDGET.bytes) kept.push(next.value);
      size += next.value.length;
    }
  };
  return {
    ended: read().catch(() => {}),
    finish(): string {
      reader.cancel().catch(() => {});
      const head = headOf(Buffer.concat(kept), BUDGET);
      const notes = head.length < size ? [`${size - head.length} more bytes cut`] : [];
      return withNotes(decode(head).trim(), notes);
    },
  };
}

/** Finds a literal path in `command` that tools can write, such as a script in the project. */
function exposedPath(command: string, writable: readonly string[]): string | undefined {
  const words = command.match(/(?:"[^"]*"|'[^']*'|\\.|[^\s;&|<>()="'])+/g) ?? [];
  return words.map((word) =>
    word.replace(/["'\\]/g, "").replace(/^(~|\$HOME|\$\{HOME\})(?=\/)/, () => homedir())
  ).find((word) => isAbsolute(word) && !isBeyondReach(word, writable));
}

/** Runs a hook to its end. Throws when it could not start, timed out or was stopped. */
export async function runCommand(
  { command, timeout }: Hook,
  input: string,
  { signal, writable }: HookContext,
): Promise<{ code: number; stdout: string; stderr: string }> {
  signal.throwIfAborted();
  const exposed = exposedPath(command, writable);
  if (exposed) {
    throw new Error(`tools can change ${exposed}; keep a hook's files out of their reach`);
  }
  const child = spawnPiped(["/bin/sh", "-c", command], {
    ...hostEnvironment(writable),
    ...ownValues(["NAMESPACE"]),
    OLLIE_CFG_PATH: configFolder(),
  });
  let killed = false;
  const kill = () => {
    killed = true;
    // The tree walk finds children that left the process group; the group kill finds orphans.
    attempt(() => killDescendants(({ pid }) => pid === child.pid));
    attempt(() => Deno.kill(-child.pid, "SIGKILL"));
  };
  const timer = setTimeout(kill, timeout * 1000);
  signal.addEventListener("abort", kill);
  // A hook need not read its input.
  new Blob([input]).stream().pipeTo(child.stdin).catch(() => {});
  const [out, err] = [capture(child.stdout), capture(child.stderr)];
  const { code } = await child.status;
  clearTimeout(timer);
  signal.removeEventListener("abort", kill);
  await settlesWithin(Promise.all([out.ended, err.ended]), DRAIN_MS);
  const result = { code, stdout: out.finish(), stderr: err.finish() };
  if (killed) throw new Error(`took over ${timeout} s, and was killed; "timeout" sets the limit`);
  return result;
}
