import { checked, cString, ENOENT, errno, libc } from "../../../host/ffi/libc.ts";
import { linuxLibc, O_CLOEXEC, O_PATH } from "../../../host/ffi/libc_linux.ts";

const O_NOFOLLOW = Deno.build.arch === "x86_64" ? 0o400000 : 0o100000;

export interface OpenPath extends Disposable {
  readonly fd: number;
  /** A /proc/self/fd path to the opened file, which stays valid if its own path changes. */
  readonly handle: string;
}

/**
 * Opens a path that had no link in it when the plan was made, and fails if one has appeared since:
 * another sandbox may be working in the same folder. Undefined if it is absent.
 */
export function openExactly(path: string): OpenPath | undefined {
  const fd = linuxLibc().open(cString(path), O_PATH | O_CLOEXEC | O_NOFOLLOW, 0);
  if (fd < 0 && errno() === ENOENT) return undefined;
  const handle = `/proc/self/fd/${checked(fd, `opening ${path}`)}`;
  const reached = Deno.readLinkSync(handle);
  if (reached !== path) {
    libc().close(fd);
    throw new Error(`${path} changed during set-up, and leads to ${reached}`);
  }
  return { fd, handle, [Symbol.dispose]: () => void libc().close(fd) };
}
