import { join } from "node:path";
import { attempt } from "../../lib/base/errors.ts";
import { dataFolder } from "../../lib/host/files/paths.ts";
import type { Decision } from "./wire/proxy_types.ts";

const MAX_FILE_BYTES = 4 * 1024 * 1024;

/**
 * Appends to the log, and keeps one rotated file. Each line is one append, so several toolsrvs can
 * share the file. On a full disk the line is lost, and the connection goes on.
 */
export function logDecision(decision: Decision, folder = dataFolder()): void {
  const path = join(folder, "egress.jsonl");
  const line = JSON.stringify({ version: 1, time: new Date().toISOString(), ...decision });
  attempt(() => {
    if (Deno.statSync(path).size >= MAX_FILE_BYTES) {
      Deno.renameSync(path, join(folder, "egress.1.jsonl"));
    }
  });
  attempt(() => Deno.writeTextFileSync(path, `${line}\n`, { append: true, mode: 0o600 }));
}
