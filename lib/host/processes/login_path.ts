/** Gets the user's interactive `PATH`. ssh runs no interactive shell, so it misses nvm's folder. */
import { homedir } from "node:os";
import { basename } from "node:path";
import { attempt, messageOf } from "../../base/errors.ts";

const TIMEOUT_MS = 5000;
const KEPT_LENGTH = 256 * 1024;

export interface LoginPath {
  readonly path?: string;
  readonly fault?: string;
}

async function ask(shell: string, timeoutMs: number): Promise<string> {
  const mark = crypto.randomUUID();
  // This line means the same in sh, fish and csh.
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
  // Do not wait for EOF: an agent that an rc file starts may keep stdout open.
  const reader = child.stdout.pipeThrough(new TextDecoderStream()).getReader();
  let timedOut = false;
  const timer = setTimeout(() => {
    timedOut = true;
    attempt(() => Deno.kill(-child.pid, "SIGKILL"));
    reader.cancel();
  }, timeoutMs);
  try {
    for (let text = "", read; !(read = await reader.read()).done;) {
      text = (text + read.value).slice(-KEPT_LENGTH);
      const found = new RegExp(`^${mark}:(.+)\\n`, "m").exec(text);
      if (found) return found[1]!;
    }
    throw new Error(timedOut ? `it took over ${timeoutMs / 1000} s` : "it ended first");
  } finally {
    clearTimeout(timer);
    reader.cancel().catch(() => {});
  }
}

export function askLoginPath(shell: string, timeoutMs: number = TIMEOUT_MS): Promise<LoginPath> {
  return ask(shell, timeoutMs).then((path) => ({ path }), (error) => ({
    fault: `the login shell ${shell} did not give its own (${
      messageOf(error)
    }); check its rc files`,
  }));
}

let asked: Promise<LoginPath> | undefined;

/** Cached, so that the rc files, which run unconfined, run only before the first sandbox starts. */
export function loginPath(): Promise<LoginPath> {
  return asked ??= askLoginPath(Deno.env.get("SHELL") || "/bin/sh");
}
