import { bindLibc, cEnvironment, cString, cStringArray, errno, SystemError } from "./ffi/libc.ts";
import type { SelfCommand } from "./self.ts";

const libc = bindLibc({ execve: { parameters: ["buffer", "buffer", "buffer"], result: "i32" } });

/** Execs the command, keeping the pid, directory and stdio. `env` adds to the environment. */
export function replaceProcess({ path, args, env }: SelfCommand): never {
  const environment = cEnvironment({ ...Deno.env.toObject(), ...env });
  libc().execve(cString(path), cStringArray([path, ...args]), environment);
  throw new SystemError(`cannot execute ${path}`, errno());
}
