/** A process in a sandbox, as its holder sees it. */
import type { Parsed } from "../../base/schemas.ts";
import type { processSchema, terminalSchema, terminalSizeSchema } from "./messages.ts";

export type ProcessSpec = Parsed<typeof processSchema>;
export type TerminalSpec = Parsed<typeof terminalSchema>;
export type TerminalSize = Parsed<typeof terminalSizeSchema>;

/**
 * Takes output as it comes. While a returned promise is pending, the writer is held back. `data` is
 * lent until then, so copy what must last.
 */
export type OutputSink = (data: Uint8Array, stream: "stdout" | "stderr") => void | Promise<void>;

export interface ToolProcess {
  /**
   * The exit code, once the process has exited and what it wrote has reached the sink. Children
   * that it left behind may still write after that. Rejects with `SandboxLost`.
   */
  readonly exited: Promise<number>;
  /** Settles when no process holds the output open any more, or the sandbox is gone. */
  readonly outputEnded: Promise<void>;
  /**
   * Resolves once there is room for more, and `data` may change. Input for a process that closed
   * stdin is dropped.
   */
  write(data: Uint8Array): Promise<void>;
  endInput(): void;
  /** With `countInput`, once it has exited: how many bytes it read. */
  inputTaken(): number;
  /** Signals its process group. */
  signal(signal: "SIGINT" | "SIGTERM" | "SIGHUP" | "SIGQUIT"): void;
  /** Kills it and all that it started, also after it has exited. */
  killTree(): Promise<void>;
}

/** A process whose controlling terminal is a private PTY. What it shows arrives as `stdout`. */
export interface Terminal extends ToolProcess {
  /** The asciicast file on the tool host, when the sandbox records. */
  readonly recording?: string;
  resize(size: TerminalSize): void;
  /** Hangs up. The sandbox stays. */
  close(): void;
}

/** The one way to start a process in a sandbox, whether this program holds it or a toolsrv does. */
export interface Spawner {
  /** Any number may run at once. `signal` gives up a start that waits for a host or a thaw. */
  spawn(spec: ProcessSpec, sink: OutputSink, signal?: AbortSignal): Promise<ToolProcess>;
  attach(spec: TerminalSpec, sink: OutputSink, signal?: AbortSignal): Promise<Terminal>;
}
