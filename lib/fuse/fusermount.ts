/** Mounts and unmounts through the setuid program fusermount3. */
import { homedir } from "node:os";
import { UserError } from "../base/errors.ts";
import { addressOf, bindLibc, checked, EINTR, errno, libc } from "../host/ffi/libc.ts";
import { O_CLOEXEC } from "../host/ffi/libc_linux.ts";
import { TREE_SUBTYPE } from "../host/files/tree_mounts.ts";
import { spawnPiped } from "../host/processes/piped_child.ts";
import { findHostProgram } from "../host/processes/programs.ts";
import { spawnSession } from "../host/processes/spawn.ts";

const sockets = bindLibc({
  socketpair: { parameters: ["i32", "i32", "i32", "buffer"], result: "i32" },
  recvmsg: { parameters: ["i32", "buffer", "i32"], result: "i32" },
});

const [AF_UNIX, SOCK_STREAM, SCM_RIGHTS, MSG_CMSG_CLOEXEC] = [1, 1, 1, 0x40000000];
const STDERR = 2;

export function findFusermount(): string {
  // Never use one under the home directory, where a tool may have planted it in a workspace.
  const program = findHostProgram("fusermount3", [homedir()].filter((home) => home !== "/"));
  if (program) return program;
  throw new UserError("a mount needs fusermount3; install the package fuse3");
}

function receiveDescriptor(socket: number): number | undefined {
  // One block holds the msghdr, its iovec at byte 56, the data at 72 and the cmsghdr at 80.
  const block = new ArrayBuffer(104);
  const base = addressOf(block);
  new BigUint64Array(block).set([0n, 0n, base + 56n, 1n, base + 80n, 24n, 0n, base + 72n, 1n]);
  let length: number;
  do length = sockets().recvmsg(socket, block, MSG_CMSG_CLOEXEC); while (
    length < 0 && errno() === EINTR
  );
  const [, type, fd] = new Int32Array(block, 88);
  return length > 0 && type === SCM_RIGHTS ? fd : undefined;
}

/** Mounts for this user alone, and returns the descriptor to serve. */
export function mountDevice(program: string, folder: string, source: string): number {
  const pair = new Int32Array(2);
  checked(sockets().socketpair(AF_UNIX, SOCK_STREAM | O_CLOEXEC, 0, pair), "making a socket pair");
  const [ours, theirs] = [pair[0]!, pair[1]!];
  const argv = ["fusermount3", "-o", `fsname=${source},subtype=${TREE_SUBTYPE}`, "--", folder];
  const pid = spawnSession(program, argv, { _FUSE_COMMFD: "0" }, [theirs, "/dev/null", STDERR]);
  libc().close(theirs);
  const fd = receiveDescriptor(ours);
  libc().close(ours);
  libc().waitpid(pid, null, 0);
  if (fd !== undefined) return fd;
  throw new UserError(
    `fusermount3 did not mount ${folder}; you must be able to write to it and to /dev/fuse`,
  );
}

/** Lazy, so that a shell whose directory is inside does not keep the mount. */
const UNMOUNT = ["-u", "-z", "--"];

export async function unmount(program: string, folder: string): Promise<void> {
  const command = new Deno.Command(program, { args: [...UNMOUNT, folder], clearEnv: true });
  const { success, stderr } = await command.output();
  if (!success) throw new UserError(new TextDecoder().decode(stderr).trim());
}

/**
 * Starts a shell that unmounts when this process dies, unless the returned function was called.
 * fusermount3's own auto_unmount probes the mount first, and does not unmount if the probe fails.
 */
export function unmountAtDeath(program: string, folder: string): () => Promise<void> {
  const shell = ["/bin/sh", "-c", 'read -r line || exec "$@"', "sh"];
  const keeper = spawnPiped([...shell, program, ...UNMOUNT, folder], {}, "null");
  return () => new Blob(["\n"]).stream().pipeTo(keeper.stdin).catch(() => {});
}
