import { Client } from "../9p/client/client.ts";
import type { RemoteFile } from "../9p/client/remote_file.ts";
import { ConnectionLost, ERRORS, NinepError } from "../9p/errors.ts";
import { toText } from "../base/bytes.ts";
import { attempt, ignore, UserError } from "../base/errors.ts";
import type { Frame } from "../base/frames.ts";
import { parseOrThrow } from "../base/schemas.ts";
import { VERSION } from "../base/version.ts";
import {
  callDecoder,
  type Identity,
  identitySchema,
  PROTOCOL_VERSION,
} from "../protocol/operations.ts";
import { HeartbeatStream } from "./heartbeat.ts";
import type { Link } from "./links/link.ts";

const GREETING_MS = 30_000;
const MAX_SPARE_FILES = 16;

async function readIdentity(client: Client, signal: AbortSignal): Promise<Identity> {
  using file = client.file("facts", "read", { signal });
  const text = toText(await file.read(0, { signal }));
  const identity = parseOrThrow(
    identitySchema,
    attempt(() => JSON.parse(text)),
    "toolsrv's facts file",
  );
  if (identity.protocol === PROTOCOL_VERSION) return identity;
  throw new UserError(
    `toolsrv ${identity.version} speaks protocol ${identity.protocol}, and this program ` +
      `(${VERSION}) speaks ${PROTOCOL_VERSION}; use the same version of both`,
  );
}

/** Reads the answer from `file`. All reads after the first are pipelined. */
async function readAnswer(file: RemoteFile, signal?: AbortSignal): Promise<Frame> {
  const decoder = callDecoder();
  let answer = decoder.pushSingle(await file.read(0, { signal }));
  const reads: Promise<Uint8Array>[] = [];
  for (let at = decoder.received; at < decoder.length; at += file.iounit) {
    reads.push(file.read(at, { signal }));
  }
  for (const piece of await Promise.all(reads)) answer = decoder.pushSingle(piece);
  if (!answer) throw new Error("toolsrv's answer ended early");
  return answer;
}

/** One authenticated connection to a toolsrv, with its open `call` files. */
export class ToolsrvConnection {
  readonly #spare: RemoteFile[] = [];
  readonly #writing = new Set<Promise<unknown>>();

  private constructor(private readonly client: Client, readonly identity: Identity) {}

  static async open(link: Link): Promise<ToolsrvConnection> {
    const { stream, token, heartbeatMs } = await link.connect();
    const watched = heartbeatMs === undefined
      ? undefined
      : new HeartbeatStream(stream, heartbeatMs);
    const silence = new AbortController();
    const timer = setTimeout(
      () => silence.abort(new Error("toolsrv took the connection, and said nothing for 30 s")),
      GREETING_MS,
    );
    try {
      const client = await Client.attach(watched ?? stream, { token, signal: silence.signal });
      const identity = await readIdentity(client, silence.signal);
      watched?.beat(client);
      return new ToolsrvConnection(client, identity);
    } catch (error) {
      attempt(() => stream.close());
      throw error;
    } finally {
      clearTimeout(timer);
    }
  }

  get alive(): boolean {
    return this.client.connected;
  }

  /** Resolves once toolsrv has begun every request sent so far. 9P keeps no order across fids. */
  async begun(): Promise<void> {
    await Promise.all(this.#writing);
  }

  /** One round trip. Rejects with `ConnectionLost` when the request's outcome is unknown. */
  async exchange(request: Uint8Array, signal?: AbortSignal): Promise<Frame> {
    const file = this.#spare.pop() ?? this.client.file("call", "both");
    // The write takes no signal: a request is sent whole or not at all.
    const written = file.write(request);
    const settled: Promise<unknown> = written.catch(ignore).then(() =>
      this.#writing.delete(settled)
    );
    this.#writing.add(settled);
    try {
      const [, answer] = await Promise.all([written, readAnswer(file, signal)]);
      if (this.#spare.length < MAX_SPARE_FILES) this.#spare.push(file);
      else file[Symbol.dispose]();
      return answer;
    } catch (error) {
      file[Symbol.dispose]();
      if (!(error instanceof NinepError && error.message === ERRORS.interrupted)) throw error;
      await this.close();
      throw new ConnectionLost("toolsrv is shutting down");
    }
  }

  streamFile(): RemoteFile {
    return this.client.file("stream", "both");
  }

  close(): Promise<void> {
    return this.client.close();
  }
}
