import type { FileStat } from "./stat.ts";

/** File times come from a clock that is this much coarser than `Date.now`. */
export const CLOCK_SLACK_MS = 20;

/** Identifies a file. The inode number alone is not enough, since those are soon reused. */
export function identityOf({ device, inode, type, bornAt, changedAt }: FileStat): string {
  return `${device}:${inode}:${bornAt || (type === "file" ? changedAt : 0)}`;
}

/** True when any later change will give the file another ctime, which no tool can set back. */
export function isSettled({ changedAt }: FileStat, now: number = Date.now()): boolean {
  // Some file systems keep whole seconds, or even ones.
  return now - changedAt > (changedAt % 1000 === 0 ? 2000 : 0) + CLOCK_SLACK_MS;
}

/** Differs after any change of the file. Undefined while the last change is too recent for that. */
export function stampOf(info: FileStat): string | undefined {
  return isSettled(info)
    ? `${info.device}:${info.inode}:${info.size}:${info.changedAt}`
    : undefined;
}
