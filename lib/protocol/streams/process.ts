/** The interface to a process in a sandbox. */
import type { Parsed } from "../../base/schemas.ts";
import type { processSchema, terminalSchema, terminalSizeSchema } from "./messages.ts";

export type ProcessSpec = Parsed<typeof processSchema>;
export type TerminalSpec = Parsed<typeof terminalSchema>;
export type TerminalSize = Parsed<typeof terminalSizeSchema>;

/**
 * Receives a process's output. A returned promise applies back-pressure while it is pending. `data`
 * is valid only until that settles, so copy it to keep it.
 */
export type OutputSink = (data: Uint8Array, stream: "stdout" | "stderr") => void | Promise<void>;

export interface ToolProcess {
  /**
   * The exit code, once the process has exited and its output has reached the sink. Its surviving
   * children may still write after that. Rejects with `SandboxLost`.
   */
  readonly exited: Promise<number>;
  /** Settles when no process holds the output open any more, or the sandbox is gone. */
  readonly outputEnded: Promise<void>;
  /**
   * Resolves once more may be written, and `data` may be reused. Input for a process that closed
   * stdin is dropped.
   */
  write(data: Uint8Array): Promise<void>;
  endInput(): void;
  /** How many bytes of stdin the process read. Needs `countInput`, and is set at its exit. */
  inputTaken(): number;
  /** Signals the process group. */
  signal(signal: "SIGINT" | "SIGTERM" | "SIGHUP" | "SIGQUIT"): void;
  /** Kills the process and all its descendants. Works after the process has exited, too. */
  killTree(): Promise<void>;
}

/** A process whose controlling terminal is a private PTY. The PTY's output arrives as `stdout`. */
export interface Terminal extends ToolProcess {
  /** The asciicast file on the tool host, when the sandbox records. */
  readonly recording?: string;
  resize(size: TerminalSize): void;
  /** Hangs up the terminal. The sandbox keeps running. */
  close(): void;
}

/** The one way to start a process in a sandbox, whether this program holds it or a toolsrv does. */
export interface Spawner {
  /** Any number may run at once. `signal` aborts a start that waits for a host or a thaw. */
  spawn(spec: ProcessSpec, sink: OutputSink, signal?: AbortSignal): Promise<ToolProcess>;
  attach(spec: TerminalSpec, sink: OutputSink, signal?: AbortSignal): Promise<Terminal>;
}
