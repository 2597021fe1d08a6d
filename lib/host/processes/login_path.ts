/** The `PATH` that the user has at a prompt. ssh runs no interactive shell, so it misses nvm's. */
import { homedir } from "node:os";
import { basename } from "node:path";
import { attempt, messageOf } from "../../base/errors.ts";

const PATIENCE_MS = 5000;
const KEPT_LENGTH = 256 * 1024;

export interface LoginPath {
  readonly path?: string;
  readonly fault?: string;
}

async function ask(shell: string, patienceMs: number): Promise<string> {
  const mark = crypto.randomUUID();
  // sh, fish and csh all read this line alike.
  const line = `/bin/sh -c 'echo; echo "${mark}:$PATH"'`;
  // csh takes -l only as its sole argument.
  const byStdin = basename(shell).endsWith("csh");
  const child = new Deno.Command(shell, {
    args: byStdin ? ["-l"] : ["-l", "-i", "-c", line],
    cwd: homedir(),
    detached: true,
    stdin: "piped",
    stdout: "piped",
    stderr: "null",
  }).spawn();
  new Blob(byStdin ? [`${line}\n`] : []).stream().pipeTo(child.stdin).catch(() => {});
  // Not until the end of its output: an agent that an rc file starts may hold that open.
  const reader = child.stdout.pipeThrough(new TextDecoderStream()).getReader();
  let late = false;
  const timer = setTimeout(() => {
    late = true;
    attempt(() => Deno.kill(-child.pid, "SIGKILL"));
    reader.cancel();
  }, patienceMs);
  try {
    for (let text = "", read; !(read = await reader.read()).done;) {
      text = (text + read.value).slice(-KEPT_LENGTH);
      const found = new RegExp(`^${mark}:(.+)\\n`, "m").exec(text);
      if (found) return found[1]!;
    }
    throw new Error(late ? `it took over ${patienceMs / 1000} s` : "it ended first");
  } finally {
    clearTimeout(timer);
    reader.cancel().catch(() => {});
  }
}

export function askLoginPath(shell: string, patienceMs: number = PATIENCE_MS): Promise<LoginPath> {
  return ask(shell, patienceMs).then((path) => ({ path }), (error) => ({
    fault: `the login shell ${shell} did not give its own (${
      messageOf(error)
    }); check its rc files`,
  }));
}

let asked: Promise<LoginPath> | undefined;

/** Asked once, before the first sandbox starts: the rc files run unconfined. */
export function loginPath(): Promise<LoginPath> {
  return asked ??= askLoginPath(Deno.env.get("SHELL") || "/bin/sh");
}
