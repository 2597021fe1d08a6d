import { toText } from "../../base/bytes.ts";
import { ignore } from "../../base/errors.ts";
import { settlesWithin } from "../../base/waiting.ts";

/**
 * Starts a child that is driven over its stdio. It inherits no variables, keeps no folder in use,
 * and has no terminal, so it cannot prompt and the user's Ctrl-C does not reach it.
 */
export function spawnPiped(
  [path, ...args]: readonly string[],
  env: Record<string, string>,
  output: "piped" | "null" = "piped",
): Deno.ChildProcess {
  const stdio = { stdin: "piped", stdout: output, stderr: output } as const;
  return new Deno.Command(path!, { args, env, clearEnv: true, cwd: "/", detached: true, ...stdio })
    .spawn();
}

/** Runs a program to its end, with no input and only the variables in `env`. */
export async function runToEnd([path, ...args]: readonly string[], timeoutMs: number, env = {}) {
  const signal = AbortSignal.timeout(timeoutMs);
  const options = { args, env, clearEnv: true, cwd: "/", stdin: "null", signal } as const;
  const { success, code, stdout, stderr } = await new Deno.Command(path!, options).output();
  return { success, code, stdout: toText(stdout), stderr: toText(stderr).trim() };
}

/** Passes the child's stderr to `onText`, and resolves once the child has exited. */
export async function watchStderr(child: Deno.ChildProcess, onText: (text: string) => void) {
  const stderr = child.stderr.getReader();
  const decoder = new TextDecoder();
  const allRead = (async () => {
    for (let read = await stderr.read(); !read.done; read = await stderr.read()) {
      onText(decoder.decode(read.value, { stream: true }));
    }
  })().catch(ignore);
  const status = await child.status;
  // A descendant, such as ssh's ProxyCommand, may still hold the pipe.
  await settlesWithin(allRead, 200);
  await stderr.cancel().catch(ignore);
  return status;
}
