import { AuthenticationFailed } from "../9p/auth.ts";
import { ignore, messageOf, UserError } from "../base/errors.ts";
import { MAX_DELAY_MS, settlesWithin, unlessAborted } from "../base/waiting.ts";
import { SandboxLost } from "../protocol/errors.ts";
import { ToolsrvConnection } from "./connection.ts";
import { HostUnreachable, type Link } from "./links/link.ts";

const FIRST_PAUSE_MS = 250;
const LONGEST_PAUSE_MS = 15_000;
const CLOSE_MS = 3000;

/** The options for a remote toolsrv, which keeps running when its link drops. */
export interface ReconnectOptions {
  readonly host: string;
  /** Gets messages that repeat, such as one for each failed attempt. */
  onProgress(line: string): void;
  /** Gets a message when the link is lost or restored. The default is `onProgress`. */
  onChange?(line: string): void;
  /** Disconnect after this long without a call or a stream, so that the toolsrv can exit. */
  readonly idleMs?: number;
}

function isTransient(error: unknown): boolean {
  return error instanceof HostUnreachable ||
    !(error instanceof UserError || error instanceof AuthenticationFailed);
}

/** Keeps at most one connection over a link, and reconnects on demand. */
export class Reconnector {
  /** Why the host is out of reach, from a drop or a failed attempt until the next connection. */
  trouble: string | undefined;
  everConnected = false;
  onConnect?: () => void;
  #connection?: ToolsrvConnection;
  #connecting?: Promise<ToolsrvConnection>;
  #pause?: { over: Promise<void>; end(): void };
  #pauseMs = FIRST_PAUSE_MS;
  #holds = 0;
  #idleTimer?: ReturnType<typeof setTimeout>;
  /** True once the user was told of a failure, and so should be told when the link is back. */
  #troubleReported = false;
  #closed = false;

  constructor(private readonly link: Link, readonly remote?: ReconnectOptions) {}

  get live(): ToolsrvConnection | undefined {
    return this.#connection?.alive ? this.#connection : undefined;
  }

  /** Marks the link as in use, until the result is disposed of. */
  hold(): Disposable {
    this.#holds++;
    clearTimeout(this.#idleTimer);
    const held = new DisposableStack();
    held.defer(() => {
      this.#holds--;
      this.#startIdleTimer();
    });
    return held;
  }

  /** Tries once, or with `retry`, until it connects or an error is not transient. */
  async connect(retry: boolean, signal?: AbortSignal): Promise<ToolsrvConnection> {
    for (;;) {
      try {
        return await unlessAborted(this.#attempt(), signal);
      } catch (error) {
        if (!retry || !this.remote || this.#closed || signal?.aborted) throw error;
        if (!isTransient(error)) throw error;
        this.#troubleReported = true;
        this.remote.onProgress(`still trying to reach ${this.remote.host}: ${messageOf(error)}`);
        await this.backOff(signal);
      }
    }
  }

  /** Waits before a retry. All callers share one delay, which a new connection ends early. */
  backOff(signal?: AbortSignal): Promise<void> {
    if (!this.#pause) {
      const { promise: over, resolve } = Promise.withResolvers<void>();
      const end = (): void => {
        clearTimeout(timer);
        this.#pause = undefined;
        resolve();
      };
      const timer = setTimeout(end, this.#pauseMs);
      this.#pauseMs = Math.min(2 * this.#pauseMs, LONGEST_PAUSE_MS);
      this.#pause = { over, end };
    }
    return unlessAborted(this.#pause.over, signal);
  }

  /** Resets the back-off. Only an answer shows that a connection works; opening one does not. */
  answered(): void {
    this.#pauseMs = FIRST_PAUSE_MS;
  }

  dropped(connection: ToolsrvConnection, cause: string): void {
    if (!this.remote || this.#closed || connection !== this.#connection) return;
    this.#connection = undefined;
    this.trouble = cause;
    this.#troubleReported = true;
    this.#announce(`lost the link to ${this.remote.host}, and reconnecting: ${cause}`);
  }

  /** Runs `last` before disconnecting, so that it can still use the connection, if there is one. */
  async close(last: () => Promise<unknown>): Promise<void> {
    this.#closed = true;
    clearTimeout(this.#idleTimer);
    this.#pause?.end();
    if (!this.remote) await this.#connecting?.catch(ignore);
    await last();
    const closed = Promise.resolve(this.#connection?.close()).then(() => this.link.close());
    await (this.remote ? settlesWithin(closed, CLOSE_MS) : closed);
  }

  #attempt(): Promise<ToolsrvConnection> {
    if (this.#closed) throw new SandboxLost("the connection to toolsrv has been closed");
    if (this.live) return Promise.resolve(this.live);
    return this.#connecting ??= (this.remote ? this.#openRemote(this.remote) : this.#open())
      .finally(() => this.#connecting = undefined);
  }

  async #open(): Promise<ToolsrvConnection> {
    return this.#connection = await ToolsrvConnection.open(this.link);
  }

  async #openRemote({ host }: ReconnectOptions): Promise<ToolsrvConnection> {
    const connection = await ToolsrvConnection.open(this.link).catch((error) => {
      this.trouble = messageOf(error);
      throw error;
    });
    if (this.#closed) {
      await connection.close();
      throw new SandboxLost("the connection to toolsrv has been closed");
    }
    this.#connection = connection;
    this.trouble = undefined;
    this.everConnected = true;
    if (this.#troubleReported) this.#announce(`the link to ${host} is back`);
    this.#troubleReported = false;
    this.#pause?.end();
    this.#startIdleTimer();
    this.onConnect?.();
    return connection;
  }

  #announce(line: string): void {
    (this.remote?.onChange ?? this.remote?.onProgress)?.(line);
  }

  #startIdleTimer(): void {
    const idleMs = this.remote?.idleMs ?? Infinity;
    if (this.#holds > 0 || this.#closed || idleMs > MAX_DELAY_MS) return;
    clearTimeout(this.#idleTimer);
    this.#idleTimer = setTimeout(() => this.live?.close(), idleMs);
    Deno.unrefTimer(this.#idleTimer);
  }
}
