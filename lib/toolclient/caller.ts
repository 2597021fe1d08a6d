import * as z from "zod";
import { NO_BYTES } from "../9p/bytes.ts";
import { ConnectionLost, ignore } from "../9p/errors.ts";
import type { RemoteFile } from "../9p/remote_file.ts";
import { SandboxLost } from "../sandbox/contract.ts";
import { Connection } from "./connection.ts";
import type { Link } from "./link.ts";
import { encodeMessage, type Message } from "./message.ts";
import {
  type Acknowledgement,
  type Answer,
  type Args,
  checked,
  isAcknowledgement,
  type OperationName,
  OPERATIONS,
  type Result,
} from "./operations.ts";
import { settlesWithin, unlessAborted } from "./waiting.ts";
import { errorFromWire, wireErrorSchema } from "./wire_error.ts";

/** A call gives up after this many drops, unless a connection held for a while between them. */
const MAX_DROPS = 4;
const STEADY_MS = 10_000;
/** How long an acknowledgement waits for a call to ride on. */
const ACK_DELAY_MS = 200;
const LAST_ACKS_MS = 1000;

/** The toolsrv that was asked to start something is gone. It may or may not have done so. */
export class ToolsrvReplaced extends Error {}

export interface CallOptions {
  readonly body?: Uint8Array;
  readonly signal?: AbortSignal;
  /** It must not happen twice, so it is sent again only to the toolsrv that first got it. */
  readonly starts?: true;
  /** It must not overtake an earlier call. */
  readonly ordered?: true;
}

const answerSchema = z.object({
  result: z.unknown().optional(),
  error: wireErrorSchema.optional(),
});

function decodeAnswer<Name extends OperationName>(op: Name, answer: Message): Answer<Name> {
  const what = `toolsrv's answer to ${op}`;
  const { result, error } = checked(answerSchema, answer.header, what);
  if (error) throw errorFromWire(error);
  const valid = checked<unknown>(OPERATIONS[op].result, result, what);
  return { result: valid as Result<Name>, body: answer.body };
}

/** Makes calls over whichever connection the link has, and sees them through its drops. */
export class Caller {
  #connection?: Connection;
  #connecting?: Promise<Connection>;
  #acks: Acknowledgement[] = [];
  #ackTimer?: ReturnType<typeof setTimeout>;
  #closing?: Promise<void>;

  constructor(private readonly link: Link) {}

  async call<Name extends OperationName>(
    op: Name,
    args: Args<Name>,
    { body = NO_BYTES, signal, starts, ordered }: CallOptions = {},
  ): Promise<Answer<Name>> {
    let sentTo: string | undefined;
    for (let drops = 1;; drops++) {
      const began = performance.now();
      try {
        signal?.throwIfAborted();
        const connection = await unlessAborted(this.#connect(), signal);
        if (ordered) await connection.begun();
        signal?.throwIfAborted();
        const { instance } = connection.identity;
        if (starts && (sentTo ??= instance) !== instance) {
          throw new ToolsrvReplaced("toolsrv ended before it answered");
        }
        return decodeAnswer(op, await this.#exchange(connection, { op, args }, body, signal));
      } catch (error) {
        if (!(error instanceof ConnectionLost)) throw error;
        if (performance.now() - began > STEADY_MS) drops = 1;
        if (drops >= MAX_DROPS) {
          throw new SandboxLost(`the connection to toolsrv keeps dropping: ${error.message}`);
        }
      }
    }
  }

  /** A stream is not taken up again after a drop. */
  async streamFile(signal?: AbortSignal): Promise<RemoteFile> {
    return (await unlessAborted(this.#connect(), signal)).streamFile();
  }

  /** Goes out with the next call, or by itself soon. It never causes a connection. */
  acknowledge(ack: Acknowledgement): void {
    // No record has a malformed id, and sending one would fail the call that it rides on.
    if (this.#closing || !isAcknowledgement(ack)) return;
    this.#acks.push(ack);
    this.#ackTimer ??= setTimeout(() => this.#flushAcks(), ACK_DELAY_MS);
  }

  close(): Promise<void> {
    return this.#closing ??= (async () => {
      await this.#connecting?.catch(ignore);
      await settlesWithin(this.#flushAcks(), LAST_ACKS_MS);
      await this.#connection?.close();
      await this.link.close();
    })();
  }

  #connect(): Promise<Connection> {
    if (this.#closing) throw new SandboxLost("the connection to toolsrv has been closed");
    if (this.#connection?.alive) return Promise.resolve(this.#connection);
    return this.#connecting ??= Connection.open(this.link)
      .then((connection) => this.#connection = connection)
      .finally(() => this.#connecting = undefined);
  }

  async #exchange(
    connection: Connection,
    header: { op: OperationName; args: unknown },
    body: Uint8Array,
    signal?: AbortSignal,
  ): Promise<Message> {
    const acks = this.#acks;
    const request = encodeMessage({ header: { ...header, acks }, body });
    this.#acks = [];
    try {
      return await connection.exchange(request, signal);
    } catch (error) {
      if (error instanceof ConnectionLost) this.#acks = acks.concat(this.#acks);
      throw error;
    }
  }

  async #flushAcks(): Promise<void> {
    clearTimeout(this.#ackTimer);
    this.#ackTimer = undefined;
    if (this.#acks.length === 0 || !this.#connection?.alive) return;
    await this.#exchange(this.#connection, { op: "ping", args: {} }, NO_BYTES).catch(ignore);
  }
}
