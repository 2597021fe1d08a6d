/** Lets tools make PTYs and open those, though /dev/pts also holds the user's own. */
import { AT, tryOpenPath, trySystem } from "../calls/kernel.ts";
import { OwnFiles } from "./own_files.ts";
import type { File } from "./paths.ts";

const TIOCGPTN = 0x80045430;

const isMultiplexer = ({ path }: File): boolean => path === "/dev/ptmx" || path === "/dev/pts/ptmx";

export class Terminals {
  readonly #own = new OwnFiles();

  mayOpen(file: File): boolean {
    return isMultiplexer(file) || this.#own.has(file);
  }

  /** Records the new terminal, if opening `file` as `fd` made one. */
  noteOpened(file: File, fd: number): void {
    if (!isMultiplexer(file)) return;
    const number = new Uint32Array(1);
    if (trySystem("ioctl", fd, TIOCGPTN, number) < 0) return;
    const terminal = tryOpenPath(AT.FDCWD, `/dev/pts/${number[0]}`);
    if (terminal >= 0) this.#own.add(terminal);
  }
}
