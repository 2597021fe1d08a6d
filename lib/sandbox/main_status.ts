/** The status of each sandbox's main process, stored so that it outlives toolsrv. */
import { dirname, join } from "node:path";
import { attempt } from "../base/errors.ts";
import { dataFolder } from "../host/files/paths.ts";
import { ensurePrivateFolder } from "../host/files/private_folder.ts";
import { entriesOf } from "../host/files/probes.ts";
import type { Ref } from "./contract/sandbox.ts";
import type { ExecId } from "./contract/substrate.ts";
import { isClaimed } from "./state_folder.ts";

const KEPT_MS = 7 * 24 * 60 * 60 * 1000;

const folder = (): string => join(dataFolder(), "statuses");
export const statusFile = (ref: Ref): string => join(folder(), ref);
export const isHeld = (ref: Ref): boolean => isClaimed(join(dataFolder(), "sandboxes", ref));

export function storeMain(ref: Ref, exec: ExecId, code?: number): void {
  const path = statusFile(ref);
  ensurePrivateFolder(dirname(path), "folder of statuses");
  Deno.writeTextFileSync(`${path}.new`, JSON.stringify({ format: 1, exec, code }));
  Deno.renameSync(`${path}.new`, path);
}

export function sweepStatuses(): void {
  for (const { name } of entriesOf(folder())) {
    const path = statusFile(name);
    const written = attempt(() => Deno.statSync(path))?.mtime?.getTime() ?? Infinity;
    if (Date.now() - written > KEPT_MS && !isHeld(name)) attempt(() => Deno.removeSync(path));
  }
}
