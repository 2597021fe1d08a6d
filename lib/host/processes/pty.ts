/** The portable calls on a PTY's master. Opening and resizing one are in `os.ts`. */
import { bindLibc, errno, libc, POLLIN, SystemError } from "../ffi/libc.ts";

const terminals = bindLibc({
  ptsname: { parameters: ["i32"], result: "pointer" },
  tcgetattr: { parameters: ["i32", "buffer"], result: "i32" },
  tcsetattr: { parameters: ["i32", "i32", "buffer"], result: "i32" },
});

const TCSAFLUSH = 2;
const POLLHUP = 0x10;

export function terminalPath(master: number): string {
  const name = terminals().ptsname(master);
  if (!name) throw new SystemError("naming a terminal", errno());
  return Deno.UnsafePointerView.getCString(name);
}

function pollNow(fd: number): number {
  const entry = new Int32Array([fd, POLLIN]);
  libc().poll(entry, 1, 0);
  return entry[1]! >>> 16;
}

/** Whether every process that had the terminal open has closed it. */
export function isHungUp(master: number): boolean {
  return (pollNow(master) & POLLHUP) !== 0;
}

/** Saves the terminal's modes. The returned function restores them and drops unread text. */
export function savedModes(master: number): () => void {
  const modes = new Uint8Array(256);
  terminals().tcgetattr(master, modes);
  return () => {
    terminals().tcsetattr(master, TCSAFLUSH, modes);
    const unread = new Uint8Array(4096);
    while (pollNow(master) & POLLIN && libc().read(master, unread, 4096n) > 0);
  };
}
