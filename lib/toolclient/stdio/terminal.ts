import { writeAllSync } from "../../base/bytes.ts";
import { attempt } from "../../base/errors.ts";
import { ENDING_SIGNALS, SIGNAL_EXITS } from "../../cli/exit_codes.ts";
import { inBackground, makeRaw, untilForeground } from "../../host/processes/own_terminal.ts";
import type { OutputSink, Spawner, TerminalSize } from "../../protocol/streams/process.ts";
import { feed, listenFor, ownOutput } from "./relay.ts";
import { ScreenModes } from "./screen_modes.ts";

/** How long a command has to act on a signal that was sent to this process. */
const SIGNAL_GRACE_MS = 2000;

export function hasTerminal(): boolean {
  return Deno.stdin.isTerminal() && Deno.stdout.isTerminal();
}

/** The terminal's size, or 80 by 24 for one that reports 0 by 0. */
function ownSize(): TerminalSize {
  const size = attempt(() => Deno.consoleSize());
  return { columns: size?.columns || 80, rows: size?.rows || 24 };
}

function terminalVariables(): Record<string, string> {
  const { TERM = "xterm", COLORTERM } = Deno.env.toObject();
  return { TERM, ...COLORTERM && { COLORTERM } };
}

/**
 * Joins this process's terminal to a private one in a sandbox, and returns the exit code. Without
 * `argv` it runs a shell. However it ends, the terminal is left as it was found.
 */
export async function runOnTerminal(
  spawner: Pick<Spawner, "attach">,
  argv: readonly string[] | undefined,
  watch: OutputSink = () => {},
): Promise<number> {
  const modes = new ScreenModes();
  const { sink, readerGone } = ownOutput((data, stream) => {
    if (stream === "stdout") modes.watch(data);
    watch(data, stream);
  });
  let over = false;
  let restore: (() => void) | undefined;
  const terminal = await spawner.attach(
    { ...ownSize(), argv, env: terminalVariables(), separateStderr: !Deno.stderr.isTerminal() },
    (data, stream) => over ? undefined : sink(data, stream),
  );
  const abandoned = Promise.withResolvers<number>();
  const takeOver = (): void => {
    if (over || inBackground()) return;
    // Repeated after SIGCONT: a shell restores its own modes while this process is stopped.
    const back = makeRaw();
    restore ??= back;
    terminal.resize(ownSize());
  };
  const leave = (): void => {
    if (over) return;
    over = true;
    attempt(() => writeAllSync(Deno.stdout, modes.undoing));
    if (!inBackground()) restore?.();
  };
  const listeners = [
    listenFor("SIGWINCH", () => terminal.resize(ownSize())),
    listenFor("SIGCONT", () => attempt(takeOver)),
    ...ENDING_SIGNALS.map((signal) =>
      listenFor(signal, () => {
        terminal.signal(signal);
        setTimeout(() => abandoned.resolve(SIGNAL_EXITS[signal]), SIGNAL_GRACE_MS);
      })
    ),
  ];
  // These events also restore the terminal after an uncaught error.
  for (const event of ["unload", "error", "unhandledrejection"]) addEventListener(event, leave);
  try {
    takeOver();
    if (!restore) untilForeground().then(takeOver).catch(abandoned.reject);
    feed(terminal, (buffer) => Deno.stdin.read(buffer)).then(() => terminal.close());
    return await Promise.race([terminal.exited, readerGone, abandoned.promise]);
  } finally {
    leave();
    terminal.close();
    for (const listener of listeners) listener[Symbol.dispose]();
  }
}
