/** The terminal on this process's stdin. */
import { setTimeout as delay } from "node:timers/promises";
import { bindLibc, checked } from "../ffi/libc.ts";

const terminal = bindLibc({
  tcgetattr: { parameters: ["i32", "buffer"], result: "i32" },
  tcsetattr: { parameters: ["i32", "i32", "buffer"], result: "i32" },
  cfmakeraw: { parameters: ["buffer"], result: "void" },
  tcgetpgrp: { parameters: ["i32"], result: "i32" },
  getpgrp: { parameters: [], result: "i32" },
});

const TCSANOW = 0;
const TCSAFLUSH = 2;
const FOREGROUND_POLL_MS = 100;

/** A background job that reads its terminal or sets its modes is stopped. */
export function inBackground(): boolean {
  const foreground = terminal().tcgetpgrp(0);
  return foreground > 0 && foreground !== terminal().getpgrp();
}

export async function untilForeground(): Promise<void> {
  while (inBackground()) await delay(FOREGROUND_POLL_MS, undefined, { ref: false });
}

/**
 * Sets raw mode in both directions; Deno's own raw mode still rewrites output. The returned
 * function restores the modes and drops unread input, which may answer a query from the sandbox.
 */
export function makeRaw(): () => void {
  const saved = new Uint8Array(256);
  checked(terminal().tcgetattr(0, saved), "reading the terminal's modes");
  const raw = saved.slice();
  terminal().cfmakeraw(raw);
  checked(terminal().tcsetattr(0, TCSANOW, raw), "setting the terminal's modes");
  return () => void terminal().tcsetattr(0, TCSAFLUSH, saved);
}
