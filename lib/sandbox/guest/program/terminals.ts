import { libc } from "../../../host/ffi/libc.ts";
import { currentOs } from "../../../host/processes/os.ts";
import { isHungUp, savedModes, terminalPath } from "../../../host/processes/pty.ts";
import type { TerminalSize } from "../../../protocol/streams/process.ts";
import { TERMINALS_VARIABLE } from "../messages.ts";
import type { Stream } from "./stream.ts";

interface InheritedPty {
  readonly master: number;
  readonly reset: () => void;
  state: "fresh" | "taken" | "returned";
}

/** PTYs inherited from the helper, on tiers where /dev/pts also holds the user's own terminals. */
const inherited = Deno.env.get(TERMINALS_VARIABLE)?.split(",").filter(Boolean).map(
  (fd): InheritedPty => {
    const master = Number(fd);
    currentOs().setCloseOnExec(master, true);
    return { master, reset: savedModes(master), state: "fresh" };
  },
);

function takeMaster(): { master: number; release(): void } {
  if (!inherited) {
    const master = currentOs().openTerminal();
    return { master, release: () => libc().close(master) };
  }
  const free = inherited.find(({ master, state }) =>
    state === "fresh" || (state === "returned" && isHungUp(master))
  );
  if (!free) {
    throw new Error(`all ${inherited.length} terminals of this sandbox are in use; close one`);
  }
  free.reset();
  free.state = "taken";
  return { master: free.master, release: () => free.state = "returned" };
}

/**
 * Joins `stream` to a PTY, and returns the path of its slave. Where the slave must be open first,
 * `keepOpen` gets that descriptor, to close once the process has its own: on macOS the last close
 * hangs the terminal up and forgets its size.
 */
export function relayTerminal(
  size: TerminalSize,
  stream: Stream,
  keepOpen: (slave: number) => void,
): string {
  const { master, release } = takeMaster();
  let path: string;
  try {
    path = terminalPath(master);
    const slave = currentOs().openSlave?.(path);
    if (slave !== undefined) keepOpen(slave);
  } catch (error) {
    release();
    throw error;
  }
  const resize = ({ columns, rows }: TerminalSize): void =>
    currentOs().resizeTerminal(master, columns, rows);
  resize(size);
  stream.device = {
    resize,
    release() {
      stream.device = {};
      release();
    },
  };
  stream.relayOutput(master, "stdout");
  stream.relayInput(master);
  return path;
}
