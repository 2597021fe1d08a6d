import { attempt } from "../../../base/errors.ts";
import { libc } from "../../../host/ffi/libc.ts";
import { isExecutable } from "../../../host/files/probes.ts";
import { currentOs } from "../../../host/processes/os.ts";
import { spawnSession, type Stdio } from "../../../host/processes/spawn.ts";
import type { ProcessSpec } from "../../../protocol/streams/process.ts";
import type { GuestSettings, TerminalRequest } from "../messages.ts";
import type { Stream } from "./stream.ts";
import { relayTerminal } from "./terminals.ts";

export class CommandNotFound extends Error {}

export function findOnPath(name: string, path: string | undefined): string | undefined {
  if (name.includes("/")) return name;
  return (path ?? "").split(":").map((folder) => `${folder || "."}/${name}`).find(isExecutable);
}

/** Starts `spec` with its stdio relayed by `stream`, and returns its pid. */
export function startTool(
  spec: ProcessSpec,
  terminal: TerminalRequest | undefined,
  settings: GuestSettings,
  stream: Stream,
): number {
  // Change directory by path each time, since the user may have replaced the folder.
  Deno.chdir(settings.workspace);
  if (settings.dir !== settings.workspace) attempt(() => Deno.chdir(settings.dir));
  if (spec.cwd !== undefined) Deno.chdir(spec.cwd);
  const env: Record<string, string> = { ...settings.env, PWD: Deno.cwd(), ...spec.env };
  const name = spec.argv[0] ?? "";
  const program = findOnPath(name, env.PATH);
  if (program === undefined) throw new CommandNotFound(`${name}: command not found`);

  const childEnds: number[] = [];
  const output = (name: "stdout" | "stderr"): Stdio => {
    const [read, write] = currentOs().pipe();
    childEnds.push(write);
    stream.relayOutput(read, name);
    return write;
  };
  const input = (): Stdio => {
    const [read, write] = currentOs().pipe();
    if (spec.countInput) stream.countInput(read);
    else childEnds.push(read);
    stream.relayInput(write);
    return read;
  };
  try {
    if (terminal) {
      const path = relayTerminal(terminal, stream, (slave) => childEnds.push(slave));
      const stderr = terminal.separateStderr ? output("stderr") : path;
      const prefix = currentOs().terminalPrefix?.(path);
      const argv = prefix ? [...prefix, program, ...spec.argv.slice(1)] : spec.argv;
      return spawnSession(prefix?.[0] ?? program, argv, env, [path, path, stderr]);
    }
    const stdout = output("stdout");
    const stderr = spec.mergeOutput ? stdout : output("stderr");
    return spawnSession(program, spec.argv, env, [
      spec.stdin ? input() : "/dev/null",
      stdout,
      stderr,
    ]);
  } finally {
    for (const fd of childEnds) libc().close(fd);
  }
}
