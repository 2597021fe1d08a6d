/** Tries what a broker needs of the kernel. Throws the cause of the first thing that is missing. */
import { libc, SIGKILL } from "../../../host/ffi/libc.ts";
import { O_CLOEXEC } from "../../../host/ffi/libc_linux.ts";
import { linux } from "../../../host/processes/os_linux.ts";
import { spawnSession } from "../../../host/processes/spawn.ts";
import { applySeccompWithListener, dropPrivileges } from "../helper/privileges.ts";
import { assemble } from "../plan/bpf.ts";
import { AT, system } from "./calls/kernel.ts";
import { openListenerList } from "./sockets/tcp_listeners.ts";

function need(trial: () => unknown, otherwise: string): void {
  try {
    trial();
  } catch {
    throw new Error(otherwise);
  }
}

export function probe(): void {
  dropPrivileges();
  need(
    () => applySeccompWithListener(assemble([], Deno.build.arch)),
    "seccomp gives it no listener, as under WSL2 or in a sandbox that has its own",
  );
  need(
    () => openListenerList()(),
    "the kernel does not list TCP sockets; load the tcp_diag module",
  );
  const child = spawnSession("/bin/sh", ["sh", "-c", "read _"], {}, [linux.pipe()[0], 1, 2]);
  try {
    need(
      () => system("pidfd_open", child, 0),
      "this container refuses pidfd_open; use a newer engine",
    );
    need(
      () => system("openat", AT.FDCWD, `/proc/${child}/mem`, O_CLOEXEC, 0),
      "a process may not read its child's memory; set kernel.yama.ptrace_scope to 1",
    );
  } finally {
    libc().kill(child, SIGKILL);
    libc().waitpid(child, null, 0);
  }
}
