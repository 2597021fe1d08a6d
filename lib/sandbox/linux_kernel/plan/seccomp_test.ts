import assert from "node:assert/strict";
import { ACTION, assemble, BPF } from "./bpf.ts";
import { seccompRefusals } from "./seccomp.ts";
import { AUDIT_ARCH, SYSCALLS } from "./syscall_numbers.ts";

/** What the kernel would answer: "allow", "kill" or an errno. */
function evaluate(filter, arch, number, args = []) {
  const data = new DataView(new ArrayBuffer(64));
  data.setUint32(0, number, true);
  data.setUint32(4, arch, true);
  args.forEach((value, index) => data.setBigUint64(16 + index * 8, BigInt(value), true));
  for (let at = 0, held = 0;; at++) {
    const [code, ifTrue, ifFalse, operand] = filter[at];
    if (code === BPF.LOAD) held = data.getUint32(operand, true);
    else if (code === BPF.AND) held = (held & operand) >>> 0;
    else if (code === BPF.JEQ) at += held === operand ? ifTrue : ifFalse;
    else if (code === BPF.JGE) at += held >= operand ? ifTrue : ifFalse;
    else if (operand === ACTION.ALLOW) return "allow";
    else return operand === ACTION.KILL_PROCESS ? "kill" : operand & 0xffff;
  }
}

const STRICT = {
  internet: "none",
  unixSockets: false,
  sharesProcesses: true,
  guardTruncation: true,
};
const [EPERM, EACCES, ENOSYS, EOPNOTSUPP, EAFNOSUPPORT] = [1, 13, 38, 95, 97];
const FLAGS = 0o2000000 | 0o4000;

const CALLS = [
  [{}, "clone3", [], ENOSYS],
  [{}, "io_uring_setup", [], ENOSYS],
  [{}, "clone", [0x3d0f00], "allow"],
  [{}, "clone", [0x10000011], EPERM],
  [{}, "unshare", [0x200], "allow"],
  [{}, "unshare", [0x80], EPERM],
  [{}, "mount", [], EPERM],
  [{}, "ioctl", [0, 0x5413], "allow"],
  [{}, "ioctl", [0, 0x1_0000_5412], EPERM],
  [{}, "ioctl", [0, 0x541c], EPERM],
  [{}, "socket", [1, 1], EACCES],
  [{}, "socket", [0x1_0000_0002, 1], EACCES],
  [{}, "socket", [16, 3, 0], "allow"],
  [{}, "socket", [16, 3, 15], EACCES],
  [{}, "socketpair", [1, 1 | FLAGS], "allow"],
  [{}, "socketpair", [1, 5], "allow"],
  [{}, "socketpair", [1, 2 | FLAGS], EACCES],
  [{}, "socketpair", [1, 3], EACCES],
  [{ unixSockets: true }, "socket", [1, 2], "allow"],
  [{ internet: "any" }, "socket", [10, 2], "allow"],
  [{ internet: "any" }, "socket", [40, 1], EAFNOSUPPORT],
  [{ internet: "tcp" }, "socket", [2, 1 | FLAGS, 6], "allow"],
  [{ internet: "tcp" }, "socket", [2, 2], EACCES],
  [{ internet: "tcp" }, "socket", [10, 1, 132], EACCES],
  [{ internet: "tcp" }, "socket", [2, 1, 262], EACCES],
  [{ internet: "tcp" }, "sendto", [3, 0, 0, 0x4000], "allow"],
  [{ internet: "tcp" }, "sendmsg", [3, 0, 0x20004000], EOPNOTSUPP],
  [{}, "prlimit64", [0, 7, 4096], "allow"],
  [{}, "prlimit64", [99, 7, 0, 4096], "allow"],
  [{}, "prlimit64", [99, 7, 0x1_0000_0000], EPERM],
  [{}, "setpriority", [2, 0], EPERM],
  [{ sharesProcesses: false }, "shmget", [], "allow"],
  [{}, "openat", [0, 0, 0o1001], "allow"],
  [{}, "openat", [0, 0, 0o1000], EACCES],
  [{}, "openat2", [], ENOSYS],
  [{ guardTruncation: false }, "truncate", [], "allow"],
];

for (const [column, arch] of ["x86_64", "aarch64"].entries()) {
  Deno.test(`the ${arch} filter answers each call as planned`, () => {
    for (const [options, call, args, expected] of CALLS) {
      const filter = assemble(seccompRefusals({ ...STRICT, ...options }), arch);
      const answer = evaluate(filter, AUDIT_ARCH[arch], SYSCALLS[call][column], args);
      assert.equal(answer, expected, `${call}(${args}) with ${JSON.stringify(options)}`);
    }
  });

  Deno.test(`the ${arch} filter refuses foreign and x32 calls`, () => {
    const filter = assemble(seccompRefusals(STRICT), arch);
    const [i386, arm] = [0x40000003, 0x40000028];
    for (const foreign of [i386, arm, Object.values(AUDIT_ARCH)[1 - column]]) {
      assert.equal(evaluate(filter, foreign, 0), "kill");
    }
    assert.equal(evaluate(filter, AUDIT_ARCH[arch], 0x40000000), ENOSYS);
    assert.equal(evaluate(filter, AUDIT_ARCH[arch], 0), "allow");
  });
}
