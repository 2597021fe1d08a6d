import { addressOf, checked } from "../../../host/ffi/libc.ts";
import { prctl, syscall } from "../../../host/ffi/libc_linux.ts";
import type { Instruction } from "../plan/bpf.ts";
import { syscallNumber } from "../plan/syscall_numbers.ts";

const PR = {
  SET_PDEATHSIG: 1,
  SET_SECCOMP: 22,
  CAPBSET_READ: 23,
  CAPBSET_DROP: 24,
  SET_SECUREBITS: 28,
  SET_NO_NEW_PRIVS: 38,
};
const SECCOMP_MODE_FILTER = 2;
const SET_MODE_FILTER = 1;
const FILTER_FLAG = { NEW_LISTENER: 1 << 3, WAIT_KILLABLE_RECV: 1 << 5 };
const CAP_SETPCAP = 8n;
const CAPABILITY_VERSION_3 = 0x20080522;
/** NOROOT and NO_SETUID_FIXUP, each with its lock, and KEEP_CAPS locked off. */
const LOCKED_SECUREBITS = 0b101111;

function mayChangeBoundingSet(): boolean {
  const effective = /^CapEff:\s*(\w+)/m.exec(Deno.readTextFileSync("/proc/self/status"))![1];
  return (BigInt(`0x${effective}`) >> CAP_SETPCAP & 1n) === 1n;
}

/** Afterwards no exec grants a capability, not even to root. */
export function dropPrivileges(): void {
  // Without CAP_SETPCAP, no_new_privs (set below) keeps an exec from regaining capabilities.
  if (mayChangeBoundingSet()) {
    checked(prctl(PR.SET_SECUREBITS, LOCKED_SECUREBITS), "locking the secure bits");
    for (let capability = 0; prctl(PR.CAPBSET_READ, capability) >= 0; capability++) {
      checked(prctl(PR.CAPBSET_DROP, capability), "emptying the bounding set");
    }
  }
  // Emptying the inheritable set empties the ambient one too.
  const header = new Uint32Array([CAPABILITY_VERSION_3, 0]);
  checked(syscall(syscallNumber("capset"), header, new Uint32Array(6)), "dropping capabilities");
  checked(prctl(PR.SET_NO_NEW_PRIVS, 1), "setting no_new_privs");
}

/** Builds a struct sock_fprog, followed by the instructions that it points to. */
function programOf(filter: readonly Instruction[]): ArrayBuffer {
  const program = new DataView(new ArrayBuffer(16 + filter.length * 8));
  program.setUint16(0, filter.length, true);
  program.setBigUint64(8, addressOf(program.buffer) + 16n, true);
  filter.forEach(([code, ifTrue, ifFalse, operand], index) => {
    const offset = 16 + index * 8;
    program.setUint16(offset, code, true);
    program.setUint8(offset + 2, ifTrue);
    program.setUint8(offset + 3, ifFalse);
    program.setUint32(offset + 4, operand, true);
  });
  return program.buffer;
}

export function applySeccomp(filter: readonly Instruction[]): void {
  checked(prctl(PR.SET_SECCOMP, SECCOMP_MODE_FILTER, programOf(filter)), "applying seccomp");
}

/** Applies a filter that hands calls to a broker, and returns the descriptor that they arrive on. */
export function applySeccompWithListener(filter: readonly Instruction[]): number {
  // Without WAIT_KILLABLE_RECV, a signal restarts a call that the broker has already carried out.
  const flags = FILTER_FLAG.NEW_LISTENER | FILTER_FLAG.WAIT_KILLABLE_RECV;
  const listener = syscall(syscallNumber("seccomp"), SET_MODE_FILTER, flags, programOf(filter));
  return checked(listener, "making a seccomp listener");
}

export function setParentDeathSignal(signal: number): void {
  checked(prctl(PR.SET_PDEATHSIG, signal), "setting the parent-death signal");
}
