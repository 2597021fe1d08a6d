import { bindLibc, cEnvironment, cString, cStringArray, SystemError } from "../ffi/libc.ts";
import { currentOs } from "./os.ts";

const spawning = bindLibc({
  posix_spawn: {
    parameters: ["buffer", "buffer", "buffer", "buffer", "buffer", "buffer"],
    result: "i32",
  },
  posix_spawn_file_actions_init: { parameters: ["buffer"], result: "i32" },
  posix_spawn_file_actions_destroy: { parameters: ["buffer"], result: "i32" },
  posix_spawn_file_actions_adddup2: { parameters: ["buffer", "i32", "i32"], result: "i32" },
  posix_spawn_file_actions_addopen: {
    parameters: ["buffer", "i32", "buffer", "i32", "u32"],
    result: "i32",
  },
  posix_spawnattr_init: { parameters: ["buffer"], result: "i32" },
  posix_spawnattr_setflags: { parameters: ["buffer", "i16"], result: "i32" },
  posix_spawnattr_setsigdefault: { parameters: ["buffer", "buffer"], result: "i32" },
  posix_spawnattr_setsigmask: { parameters: ["buffer", "buffer"], result: "i32" },
});

const O_RDWR = 2;

/** A buffer large enough for any system's opaque spawn structure or signal set. */
const opaque = (): Uint8Array<ArrayBuffer> => new Uint8Array(new ArrayBuffer(512));

let attributes: Uint8Array<ArrayBuffer> | undefined;

/** Deno ignores some signals and the guest blocks one; a tool must inherit neither. */
function freshSessionAttributes(): Uint8Array<ArrayBuffer> {
  const c = spawning();
  const made = opaque();
  // sigfillset would omit the two signals that glibc reserves.
  const everySignal = opaque().fill(0xff);
  c.posix_spawnattr_init(made);
  c.posix_spawnattr_setsigdefault(made, everySignal);
  c.posix_spawnattr_setsigmask(made, opaque());
  c.posix_spawnattr_setflags(made, currentOs().spawnFlags);
  return made;
}

/** A descriptor to copy, or a path for the child to open. */
export type Stdio = number | string;

/**
 * Starts a program as the leader of a new session, in this process's directory, and returns its
 * pid. The caller reaps it. Twice as fast as `Deno.Command`, and needs no thread.
 */
export function spawnSession(
  path: string,
  argv: readonly string[],
  env: Readonly<Record<string, string>>,
  stdio: readonly [Stdio, Stdio, Stdio],
): number {
  const c = spawning();
  const actions = opaque();
  c.posix_spawn_file_actions_init(actions);
  try {
    stdio.forEach((source, fd) => {
      if (typeof source === "number") c.posix_spawn_file_actions_adddup2(actions, source, fd);
      else c.posix_spawn_file_actions_addopen(actions, fd, cString(source), O_RDWR, 0);
    });
    const pid = new Int32Array(1);
    const failure = c.posix_spawn(
      pid,
      cString(path),
      actions,
      attributes ??= freshSessionAttributes(),
      cStringArray(argv),
      cEnvironment(env),
    );
    if (failure !== 0) throw new SystemError(argv[0] ?? path, failure);
    return pid[0]!;
  } finally {
    c.posix_spawn_file_actions_destroy(actions);
  }
}

/** Converts a wait status to the exit code that a shell reports. */
export function exitCodeOf(status: number): number {
  const signal = status & 0x7f;
  return signal === 0 ? (status >> 8) & 0xff : 128 + signal;
}
