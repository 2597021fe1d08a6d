import { join } from "node:path";
import { attempt } from "../../../lib/base/errors.ts";
import { dataFolder } from "../../../lib/host/files/paths.ts";
import { ensureOwnFolder } from "../../../lib/host/files/private_folder.ts";

export const HISTORY_SIZE = 1000;
const MAX_ENTRY_LENGTH = 16_384;

const historyFile = (): string => join(dataFolder(), "chat_history.v1");

function save(entries: string[], options: { append: boolean }): void {
  ensureOwnFolder(dataFolder(), "data folder");
  attempt(() => Deno.chmodSync(historyFile(), 0o600));
  const lines = entries.map((entry) => `${JSON.stringify(entry)}\n`).join("");
  Deno.writeTextFileSync(historyFile(), lines, { ...options, mode: 0o600 });
}

/** Returns entries oldest first. The file has one JSON string per line; bad lines are skipped. */
export function loadHistory(): string[] {
  const entries = (attempt(() => Deno.readTextFileSync(historyFile())) ?? "").split("\n")
    .map((line): unknown => attempt(() => JSON.parse(line)))
    .filter((entry) => typeof entry === "string");
  const recent = entries.slice(-HISTORY_SIZE);
  if (entries.length > 2 * HISTORY_SIZE) attempt(() => save(recent, { append: false }));
  return recent;
}

export function appendHistory(entry: string): void {
  if (entry.length <= MAX_ENTRY_LENGTH) save([entry], { append: true });
}
