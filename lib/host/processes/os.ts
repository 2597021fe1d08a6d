import { UserError } from "../../base/errors.ts";
import { darwin } from "./os_darwin.ts";
import { freebsd } from "./os_freebsd.ts";
import { linux } from "./os_linux.ts";

export interface ProcessEntry {
  readonly pid: number;
  readonly parent: number;
  readonly group: number;
  readonly zombie: boolean;
}

/** The non-POSIX operations needed to supervise processes. Each os_*.ts file implements them. */
export interface OperatingSystem {
  /** The `posix_spawn` flags for a new session with default signals, none of them blocked. */
  readonly spawnFlags: number;
  /** Makes a pipe whose ends both close on exec. */
  pipe(): [read: number, write: number];
  setNonblocking(fd: number): void;
  setCloseOnExec(fd: number, closes: boolean): void;
  /** Opens a PTY and returns its master, which closes on exec. */
  openTerminal(): number;
  /** Opens a PTY's slave, on systems where the master cannot be set up until that is open. */
  openSlave?(path: string): number;
  resizeTerminal(master: number, columns: number, rows: number): void;
  /** A command prefix that acquires the controlling terminal, where posix_spawn cannot. */
  terminalPrefix?(path: string): [string, ...string[]];
  /** Best effort: a larger pipe moves bulk data with fewer wake-ups. */
  growPipe(fd: number, bytes: number): void;
  /** Returns a descriptor that is readable after a child has exited, and a function to reset it. */
  watchChildren(): { fd: number; drain(): void };
  /** Makes orphaned descendants this process's children, where the system can. */
  adoptOrphans(): void;
  /** Keeps processes of the same user from tracing this one or opening its descriptors. */
  forbidTracing(): void;
  /** Every process that this one can see. */
  processes(): ProcessEntry[];
  /** Tags the children started from now on and all their descendants, where the system can. */
  tagChildren(tag: number): void;
  /** Tags a child that was just started, on systems where a tag cannot be inherited. */
  tagLeader?(pid: number, tag: number): void;
  /** On systems that cannot adopt orphans: true while any orphan of a tagged child is alive. */
  hasStrays?(): boolean;
  tagOf(pid: number): number | undefined;
}

const SYSTEMS: Partial<Record<string, OperatingSystem>> = { linux, darwin, freebsd };

export function currentOs(): OperatingSystem {
  const os = SYSTEMS[Deno.build.os];
  if (!os) throw new UserError(`tools cannot run on ${Deno.build.os}; use a Linux host`);
  return os;
}
