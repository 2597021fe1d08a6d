/** The status of each sandbox's main process, stored so that it outlives toolsrv. */
import { dirname, join } from "node:path";
import * as z from "zod/mini";
import { attempt } from "../host/errors.ts";
import { entriesOf, smallText } from "../host/file_probes.ts";
import { dataFolder } from "../host/paths.ts";
import { ensurePrivateFolder } from "../host/private_folder.ts";
import type { ExecId, Ref, Status } from "./contract.ts";
import { isClaimed } from "./state_folder.ts";

const KEPT_MS = 7 * 24 * 60 * 60 * 1000;

const storedSchema = z.object({
  format: z.literal(1),
  exec: z.string(),
  code: z.optional(z.int()),
});

const folder = (): string => join(dataFolder(), "statuses");
const isHeld = (ref: Ref): boolean => isClaimed(join(dataFolder(), "sandboxes", ref));

export function storeMain(ref: Ref, exec: ExecId, code?: number): void {
  const path = join(folder(), ref);
  ensurePrivateFolder(dirname(path), "folder of statuses");
  Deno.writeTextFileSync(`${path}.new`, JSON.stringify({ format: 1, exec, code }));
  Deno.renameSync(`${path}.new`, path);
}

/** Never a guess: with no stored code, it runs only while some toolsrv holds the sandbox. */
export function storedStatus(ref: Ref, exec?: ExecId): Status {
  if (!/^\w+$/.test(ref)) return { state: "lost" };
  // The code is stored before the sandbox is let go, so this order misses neither.
  const alive = isHeld(ref);
  const stored = attempt(() => storedSchema.parse(JSON.parse(smallText(join(folder(), ref)))));
  if (exec !== undefined && exec !== stored?.exec) return { state: "lost" };
  if (stored?.code !== undefined) return { state: "exited", code: stored.code };
  return { state: alive ? "running" : "lost" };
}

export function sweepStatuses(): void {
  for (const { name } of entriesOf(folder())) {
    const path = join(folder(), name);
    const written = attempt(() => Deno.statSync(path))?.mtime?.getTime() ?? Infinity;
    if (Date.now() - written > KEPT_MS && !isHeld(name)) attempt(() => Deno.removeSync(path));
  }
}
