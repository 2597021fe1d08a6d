import * as z from "zod/mini";
import { attempt } from "../base/errors.ts";
import { smallText } from "../host/files/probes.ts";
import type { Ref } from "./contract/sandbox.ts";
import type { ExecId, Status } from "./contract/substrate.ts";
import { isHeld, statusFile } from "./main_status.ts";

const storedSchema = z.object({
  format: z.literal(1),
  exec: z.string(),
  code: z.optional(z.int()),
});

/** Reads the stored status. With no exit code, it is `running` only while a toolsrv locks it. */
export function storedStatus(ref: Ref, exec?: ExecId): Status {
  if (!/^\w+$/.test(ref)) return { state: "lost" };
  // Check the lock first: the exit code is stored before the lock is released.
  const alive = isHeld(ref);
  const stored = attempt(() => storedSchema.parse(JSON.parse(smallText(statusFile(ref)))));
  if (exec !== undefined && exec !== stored?.exec) return { state: "lost" };
  if (stored?.code !== undefined) return { state: "exited", code: stored.code };
  return { state: alive ? "running" : "lost" };
}
