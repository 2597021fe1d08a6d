/** Assembles seccomp filters. Pure, so that both architectures are tested on either. */
import { ENOSYS } from "../../../host/ffi/libc_linux.ts";
import { type Architecture, AUDIT_ARCH, type SyscallName, SYSCALLS } from "./syscall_numbers.ts";

/** A test of an argument's low 32 bits, which is all that the kernel reads of an `int`. */
export interface Condition {
  readonly argument: number;
  /** Test the high 32 bits instead, for a pointer. */
  readonly high?: true;
  readonly mask?: number;
  readonly is: "oneOf" | "noneOf";
  readonly values: readonly number[];
}

/** When every condition holds, the call fails with `errno`, or waits for the broker's answer. */
export interface SyscallRule {
  readonly call: SyscallName;
  readonly errno: number | "broker";
  readonly when?: readonly Condition[];
}

export const oneOf = (argument: number, values: number[], mask?: number): Condition => (
  { argument, is: "oneOf", values, mask }
);
export const noneOf = (argument: number, values: number[], mask?: number): Condition => (
  { argument, is: "noneOf", values, mask }
);
export const anyBit = (argument: number, mask: number): Condition => noneOf(argument, [0], mask);
export const refuse = (
  call: SyscallName,
  errno: SyscallRule["errno"],
  ...when: Condition[]
): SyscallRule => (
  { call, errno, when }
);
export const refuseAll = (errno: SyscallRule["errno"], calls: SyscallName[]): SyscallRule[] =>
  calls.map((call) => refuse(call, errno));

export type Instruction = [code: number, ifTrue: number, ifFalse: number, operand: number];

export const BPF = { LOAD: 0x20, AND: 0x54, JEQ: 0x15, JGE: 0x35, RETURN: 0x06 };
export const ACTION = {
  ALLOW: 0x7fff0000,
  USER_NOTIF: 0x7fc00000,
  ERRNO: 0x00050000,
  KILL_PROCESS: 0x80000000,
};

/** Offsets in struct seccomp_data. */
const DATA = { NUMBER: 0, ARCH: 4, ARGUMENTS: 16 };
const X32_BIT = 0x40000000;

const load = (offset: number): Instruction => [BPF.LOAD, 0, 0, offset];
const finish = (action: number): Instruction => [BPF.RETURN, 0, 0, action];

/** Prefixes `then` with a test that skips over it when the condition fails. */
function guarded(then: Instruction[], condition: Condition): Instruction[] {
  const { argument, high, mask, is, values } = condition;
  const comparisons = values.map((value, index): Instruction => {
    const left = values.length - index - 1;
    return is === "oneOf"
      ? [BPF.JEQ, left, left === 0 ? then.length : 0, value]
      : [BPF.JEQ, left + then.length, 0, value];
  });
  if (is === "oneOf" && values.length === 0) return [];
  return [
    load(DATA.ARGUMENTS + argument * 8 + (high ? 4 : 0)),
    ...mask === undefined ? [] : [[BPF.AND, 0, 0, mask] satisfies Instruction],
    ...comparisons,
    ...then,
  ];
}

/** The first rule that matches decides. Calls numbered `firstUnknown` and up get ENOSYS. */
export function assemble(
  refusals: readonly SyscallRule[],
  arch: Architecture,
  firstUnknown = X32_BIT,
): Instruction[] {
  const blocks = refusals.flatMap(({ call, errno, when = [] }): Instruction[] => {
    const number = SYSCALLS[call][arch === "x86_64" ? 0 : 1];
    if (number === null) return [];
    const action = errno === "broker" ? ACTION.USER_NOTIF : ACTION.ERRNO | errno;
    const body = when.reduceRight(guarded, [finish(action)]);
    return [load(DATA.NUMBER), [BPF.JEQ, 0, body.length, number], ...body];
  });
  return [
    // Check the architecture first, since syscall numbers differ between architectures.
    load(DATA.ARCH),
    [BPF.JEQ, 1, 0, AUDIT_ARCH[arch]],
    finish(ACTION.KILL_PROCESS),
    load(DATA.NUMBER),
    [BPF.JGE, 0, 1, firstUnknown],
    finish(ACTION.ERRNO | ENOSYS),
    ...blocks,
    finish(ACTION.ALLOW),
  ];
}
