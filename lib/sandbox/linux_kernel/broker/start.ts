/** Confines the broker, and starts the helper inside that confinement. */
import { bindLibc, cString } from "../../../host/ffi/libc.ts";
import { linuxLibc, O_CLOEXEC, O_RDWR, SIGCONT } from "../../../host/ffi/libc_linux.ts";
import { linux } from "../../../host/processes/os_linux.ts";
import { spawnSession } from "../../../host/processes/spawn.ts";
import { CHANNEL_VARIABLE, receiveDescriptor, sendDescriptor } from "../helper/broker_channel.ts";
import { applyLandlock } from "../helper/landlock.ts";
import { applySeccomp, dropPrivileges, setParentDeathSignal } from "../helper/privileges.ts";
import { closeLinkToTools } from "../helper/seal_link.ts";
import type { BrokerPlan } from "../plan/helper_plan.ts";
import { AF, SOCK } from "../plan/seccomp.ts";
import { close, system } from "./calls/kernel.ts";

const RLIMIT_NOFILE = 7;

const onOtherThread = bindLibc({
  open: { parameters: ["buffer", "i32"], result: "i32", nonblocking: true },
});

/** The broker holds a descriptor for each socket that tools have not used yet. */
function raiseDescriptorLimit(): void {
  const limit = new BigUint64Array(2);
  linuxLibc().prlimit(0, RLIMIT_NOFILE, null, limit);
  linuxLibc().prlimit(0, RLIMIT_NOFILE, limit.fill(limit[1]!), null);
}

/** Resolves with the guest's id, and its seccomp listener, which is -1 if the helper failed. */
export async function startGuest(
  { landlock, seccomp, helper }: BrokerPlan,
): Promise<{ guest: number; listener: number }> {
  // Confinement binds only this thread, which serves every call. An earlier one is needed below.
  close(await onOtherThread().open(cString("/"), O_CLOEXEC));
  closeLinkToTools();
  linux.adoptOrphans();
  dropPrivileges();
  // The broker must kill the tools when toolsrv dies, so wake it if it was stopped.
  setParentDeathSignal(SIGCONT);
  applyLandlock(landlock);
  applySeccomp(seccomp);

  const ends = new Int32Array(2);
  system("socketpair", AF.UNIX, SOCK.STREAM | O_CLOEXEC, 0, ends);
  const [own, helpers] = [ends[0]!, ends[1]!];
  linux.setCloseOnExec(helpers, false);
  const env = { ...helper.env, [CHANNEL_VARIABLE]: String(helpers) };
  const guest = spawnSession(helper.path, [helper.path, ...helper.args], env, [0, 1, 2]);
  close(helpers);
  raiseDescriptorLimit();

  // The guest needs this file, which neither it nor this thread may open for writing.
  const oomScore = await onOtherThread().open(
    cString(`/proc/${guest}/oom_score_adj`),
    O_RDWR | O_CLOEXEC,
  );
  sendDescriptor(own, oomScore);
  close(oomScore);
  const listener = receiveDescriptor(own);
  close(own);
  return { guest, listener };
}
