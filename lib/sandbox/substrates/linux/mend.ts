import { attempt, ignore } from "../../../base/errors.ts";
import { encodeFrame } from "../../../base/frames.ts";
import { settlesWithin } from "../../../base/waiting.ts";
import { spawnPiped } from "../../../host/processes/piped_child.ts";
import { selfCommand } from "../../../host/self.ts";
import type { MendPlan } from "../../linux_kernel/plan/helper_plan.ts";

const TIMEOUT_MS = 5000;

async function runHelper(plan: MendPlan): Promise<boolean> {
  const { path, args, env } = await selfCommand("helper");
  const helper = spawnPiped([path, ...args], env, "null");
  await ReadableStream.from([encodeFrame(plan)]).pipeTo(helper.stdin).catch(ignore);
  if (!await settlesWithin(helper.status, TIMEOUT_MS)) attempt(() => helper.kill("SIGKILL"));
  return (await helper.status).success;
}

/** Resolves with whether `plan` was carried out. The helper's fork can fail, so it gets two tries. */
export async function mendMounts(plan: MendPlan): Promise<boolean> {
  return await runHelper(plan) || await runHelper(plan);
}
