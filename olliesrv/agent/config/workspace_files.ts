import { Buffer } from "node:buffer";
import { unlessAborted } from "../../../lib/base/waiting.ts";
import type { SandboxClient } from "../../../lib/toolclient/sandbox_client.ts";
import { MAX_SKILLS, SKILL_FILE, WORKSPACE_SKILLS } from "./skills.ts";

export const INSTRUCTION_BYTES = 32 * 1024;
const FRONT_MATTER_BYTES = 8 * 1024;
const MAX_OUTPUT_BYTES = 4 * 1024 * 1024;
const TIMEOUT_MS = 20_000;

/** Prints each file's kind, path, content and status, each followed by `$0`. Forks only to read. */
const SCRIPT = `
show() {
  printf %s "$1$0$2$0"
  [ -f "$2" ] && head -c "$3" <"$2"
  printf %s "$0$?$0"
}
there() { [ -e "$1" ] || [ -L "$1" ]; }
root=$1; shift
for file in "$@"; do show instructions "$file" ${INSTRUCTION_BYTES + 4}; done
for file in AGENTS.md CLAUDE.md; do
  if there "$file"; then show instructions "$file" ${INSTRUCTION_BYTES + 4}; break; fi
done
count=0
for file in ${
  WORKSPACE_SKILLS.map((folder) =>
    `${folder}/*/${SKILL_FILE} "\${root:-/dev/null}"/${folder}/*/${SKILL_FILE}`
  ).join(" ")
}; do
  there "$file" || continue
  show skill "$file" ${FRONT_MATTER_BYTES}
  count=$((count + 1))
  [ "$count" -le ${2 * MAX_SKILLS} ] || break
done`;

export interface WorkspaceFile {
  readonly kind: string;
  readonly path: string;
  /** The first bytes of the file. Absent when the sandbox could not read it. */
  readonly bytes?: Uint8Array;
}

/**
 * Reads the files `above`, then the instructions and skills where commands start, in one sandboxed sh.
 * `root` is the workspace if that is another folder, whose skills count too.
 */
export async function workspaceFiles(
  sandbox: SandboxClient,
  above: readonly string[],
  root: string,
  signal: AbortSignal,
): Promise<WorkspaceFile[]> {
  const chunks: Uint8Array[] = [];
  let size = 0;
  const outcome = Promise.withResolvers<number>();
  outcome.promise.catch(() => {});
  const boundary = crypto.randomUUID();
  const argv = ["/bin/sh", "-c", SCRIPT, boundary, root, ...above];
  const shell = await sandbox.spawn({ argv, masked: true }, (data, stream) => {
    if (stream !== "stdout") return;
    size += data.length;
    if (size > MAX_OUTPUT_BYTES) outcome.reject(new Error("they are over 4 MiB in all"));
    else chunks.push(Uint8Array.from(data));
  }, signal);
  const timer = setTimeout(() => outcome.reject(new Error("reading them timed out")), TIMEOUT_MS);
  shell.exited.then(outcome.resolve, outcome.reject);
  try {
    const code = await unlessAborted(outcome.promise, signal);
    if (code !== 0) throw new Error(`/bin/sh exited with ${code}`);
  } catch (error) {
    shell.killTree().catch(() => {});
    throw error;
  } finally {
    clearTimeout(timer);
  }
  const fields = Buffer.concat(chunks).toString("latin1").split(boundary);
  const found: WorkspaceFile[] = [];
  while (fields.length > 4) {
    const [kind = "", path = "", content = "", status] = fields.splice(0, 4);
    const bytes = status === "0" ? Buffer.from(content, "latin1") : undefined;
    found.push({ kind, path: Buffer.from(path, "latin1").toString(), bytes });
  }
  return found;
}
