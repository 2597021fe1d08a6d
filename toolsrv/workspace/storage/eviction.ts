/** Brings the data folder back within its budget, by dropping what was used longest ago. */
import { join } from "node:path";
import { dataFolder } from "../../../lib/host/files/paths.ts";
import { lstat } from "../../../lib/host/files/stat.ts";
import { withActivity } from "../order/activity.ts";
import { isCheckpoint, SessionLog } from "../order/session_log.ts";
import { Workspace } from "../order/workspace.ts";
import { diskUsage } from "../store/disk.ts";
import { storeNames } from "../store/places.ts";
import { collect } from "./collect.ts";
import { listHomes, removeHome } from "./homes.ts";

/** A session's last turn stays undoable for this long, whatever the budget. */
const FRESH_MS = 60 * 60 * 1000;

interface Candidate {
  readonly usedAt: number;
  drop(): Promise<unknown>;
}

/** A log is dropped from its start: each turn with all that came before it. */
async function turnsOf(workspace: Workspace, log: SessionLog): Promise<Candidate[]> {
  const checkpoints = (await log.read()).filter(isCheckpoint);
  const ends = checkpoints.filter(({ opens }) => !opens).map(({ at }) => at);
  const lastUse = checkpoints.at(-1)?.at ?? lstat(log.path)?.modifiedAt ?? 0;
  const times = Date.now() - lastUse < FRESH_MS ? ends.slice(0, -1) : [...ends, lastUse];
  return times.map((usedAt) => ({
    usedAt,
    drop: () =>
      workspace.exclusively(async () => {
        const lines = await log.read();
        const open = await withActivity(({ views }) =>
          views.some(({ turns }) => turns.includes(log.key))
        );
        const start = lines.findIndex((line) => isCheckpoint(line) && line.at > usedAt);
        if (start > 0) await log.replace(lines.slice(start));
        else if (start < 0 && !open) await log.remove();
      }),
  }));
}

export async function usedBytes(): Promise<number> {
  let bytes = 0;
  for (const name of ["workspaces", "homes", "layers", "records"]) {
    bytes += await diskUsage(join(dataFolder(), name));
  }
  return bytes;
}

/** Drops old turns and unused homes until `used` fits `budget`. Returns what is then used. */
export async function evict(used: number, budget: number): Promise<number> {
  if (used <= budget) return used;
  const candidates: Candidate[] = listHomes().map((home) => ({
    usedAt: home.usedAt,
    drop: () => removeHome(home, false),
  }));
  const workspaces = storeNames().map(Workspace.named);
  for (const workspace of workspaces) {
    for (const log of SessionLog.allIn(workspace.store)) {
      candidates.push(...await turnsOf(workspace, log));
    }
  }
  candidates.sort((a, b) => a.usedAt - b.usedAt);
  // What a turn frees is known only after a collection, so they go a tenth at a time.
  const batch = Math.ceil(candidates.length / 10);
  while (used > budget && candidates.length > 0) {
    for (const candidate of candidates.splice(0, batch)) await candidate.drop();
    for (const workspace of workspaces) await collect(workspace, { thorough: true });
    used = await usedBytes();
  }
  return used;
}
