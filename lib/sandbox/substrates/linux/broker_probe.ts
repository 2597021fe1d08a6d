import { kernelIsAtLeast } from "../../../host/ffi/libc_linux.ts";
import { runToEnd } from "../../../host/processes/piped_child.ts";
import { selfCommand } from "../../../host/self.ts";
import { SINCE } from "../../linux_kernel/plan/landlock_abi.ts";

const PROBE_TIMEOUT_MS = 60_000;

/** Has a broker try this kernel. Resolves with the cause and remedy if it cannot work here. */
export async function whyNoBroker(abi: number): Promise<string | undefined> {
  if (!kernelIsAtLeast(5, 19) || abi < SINCE.refer) {
    return "it needs Linux 5.19 or later, with Landlock";
  }
  const { path, args, env } = await selfCommand("broker");
  const { success, stderr } = await runToEnd([path, ...args, "probe"], PROBE_TIMEOUT_MS, env);
  return success ? undefined : stderr || "its probe did not finish";
}
