/**
 * The helper confines its own thread by the plan on stdin, then execs the guest. The exec is
 * essential: Landlock and seccomp bind one thread, Deno has many, and exec ends the others.
 */
import { messageOf } from "../../host/errors.ts";
import { cEnvironment, checked, cString, cStringArray } from "../../host/libc.ts";
import { childSignalSet, linuxLibc, prctl } from "../../host/linux/syscalls.ts";
import { LinkClosed, receive, send } from "../link/stdio.ts";
import type { HelperPlan } from "./helper_plan.ts";
import { applyLandlock } from "./steps/landlock.ts";
import { applySeccomp, dropPrivileges } from "./steps/privileges.ts";

const PR_SET_PDEATHSIG = 1;
const SIGCONT = 18;
const SIG_BLOCK = 0;
const F_SETFD = 2;
const FD_CLOEXEC = 1;

/** An open descriptor ignores path rules, and toolsrv may have inherited any. */
function closeStrayDescriptorsOnExec(): void {
  for (const { name } of Array.from(Deno.readDirSync("/proc/self/fd"))) {
    if (Number(name) > 2) linuxLibc().fcntl(Number(name), F_SETFD, FD_CLOEXEC);
  }
}

function confineAndExec({ landlock, seccomp, guest }: HelperPlan): void {
  const c = linuxLibc();
  // Without a controlling terminal, /dev/tty is not the user's.
  checked(c.setsid(), "leaving the user's terminal");
  closeStrayDescriptorsOnExec();
  dropPrivileges();
  // A guest that a tool has stopped must still wake to see that toolsrv has gone.
  checked(prctl(PR_SET_PDEATHSIG, SIGCONT), "setting the parent-death signal");
  if (landlock) applyLandlock(landlock);
  applySeccomp(seccomp);
  // The guest reads SIGCHLD from a descriptor, so all of its threads must inherit it blocked.
  checked(c.sigprocmask(SIG_BLOCK, childSignalSet(), null), "blocking SIGCHLD");
  const argv = cStringArray([guest.path, ...guest.args]);
  checked(c.execve(cString(guest.path), argv, cEnvironment(guest.env)), `starting ${guest.path}`);
}

try {
  confineAndExec(receive().header as HelperPlan);
} catch (error) {
  if (!(error instanceof LinkClosed)) send({ op: "refused", message: messageOf(error) });
}
Deno.exit(125);
