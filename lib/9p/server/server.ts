import { setImmediate } from "node:timers/promises";
import { toBytes, toText } from "../../base/bytes.ts";
import { messageOf } from "../../base/errors.ts";
import type { ByteStream } from "../../base/streams.ts";
import { decode, encode, tagOf } from "../codec.ts";
import { ERRORS, invalidArgument, NinepError } from "../errors.ts";
import {
  IO_HEADER,
  MAX_MESSAGE,
  MIN_MESSAGE,
  type NinepMessage,
  type Reply,
  type Request,
  VERSION,
} from "../messages.ts";
import type { DirectoryNode } from "../node.ts";
import { BadSize, MessageStream } from "../wire.ts";
import { type Auth, type FidRequest, FidTable } from "./fid_table.ts";
import { LIMITS } from "./limits.ts";

const MAX_ERROR_BYTES = 4096;
/** How long a flush waits for a read that ignores its signal, and a close for unfinished work. */
const GRACE_MS = 1000;

export interface ServeOptions {
  auth?: Auth;
  /** Told what a user may never see: a failed close, or a handler's error sent as `i/o error`. */
  onError?(error: unknown): void;
}

export interface ClientConnection {
  /** Resolves when the connection has ended and its files are released. Never rejects. */
  readonly closed: Promise<void>;
  /** Whether an attach has succeeded, which proves the token where one is needed. */
  readonly attached: boolean;
  /** Takes no more requests, interrupts blocked reads, sends the last replies and hangs up. */
  close(): Promise<void>;
}

/** Serves a tree on one stream, and closes the stream at the end. */
export function serve(
  stream: ByteStream,
  root: DirectoryNode,
  options: ServeOptions = {},
): ClientConnection {
  checkAuth(options);
  return new ServedConnection(new MessageStream(stream), root, options);
}

export function checkAuth({ auth }: ServeOptions): void {
  if (auth && !auth.token) throw new Error("cannot serve 9P with an empty token");
}

interface Pending {
  readonly type: Request["type"];
  readonly control: AbortController;
  /** Resolves once the request has been answered, or never will be. */
  readonly settled: PromiseWithResolvers<void>;
  flushed: boolean;
}

/** Tags, versions, flushes and flow control. Every reply leaves through `#send`. */
class ServedConnection implements ClientConnection {
  readonly closed: Promise<void>;
  attached = false;
  readonly #pending = new Map<number, Pending>();
  /** Unlike `#pending`, this keeps the requests that will get no answer. */
  readonly #running = new Set<Promise<void>>();
  readonly #stopped = Promise.withResolvers<void>();
  #fids: FidTable | undefined;
  #closing = false;
  #writingBytes = 0;
  #askedBytes = 0;

  constructor(
    private readonly wire: MessageStream,
    private readonly root: DirectoryNode,
    private readonly options: ServeOptions,
  ) {
    this.#receive().catch((error) => this.#sayWhy(error)).finally(this.#stopped.resolve);
    this.closed = this.#stopped.promise.then(() => this.#shutDown());
  }

  close(): Promise<void> {
    this.#closing = true;
    this.#stopped.resolve();
    return this.closed;
  }

  async #shutDown(): Promise<void> {
    this.#closing = true;
    this.#interruptAll();
    await withinGrace(Promise.all(this.#running).then(() => this.wire.drained()));
    this.wire.close();
    this.#reset();
    await withinGrace(Promise.all(this.#running));
  }

  async #receive(): Promise<void> {
    for await (const frame of this.wire.frames()) {
      if (this.#closing) return;
      this.#dispatch(frame);
      if (this.#askedBytes > LIMITS.pauseBytes) {
        // Lets the reads so far finish, so that their replies are counted before more are begun.
        this.#askedBytes = 0;
        await setImmediate();
      }
      if (this.wire.unsent > LIMITS.pauseBytes) await this.wire.drained();
      while (this.#writingBytes > LIMITS.pauseBytes) await Promise.race(this.#running);
    }
  }

  #sayWhy(error: unknown): void {
    if (!(error instanceof BadSize) || error.tag === undefined) return;
    this.#send(error.tag, { type: "Rerror", ename: invalidArgument(error.message).message });
  }

  #dispatch(frame: Uint8Array): void {
    const tag = tagOf(frame);
    try {
      const message = decode(frame);
      if (!isRequest(message)) throw invalidArgument(`${message.type} is not a request`);
      if (message.type === "Tversion") return this.#send(tag, this.#negotiate(message));
      if (!this.#fids) throw invalidArgument("send Tversion first");
      this.#admit(tag, message, this.#fids);
      this.#start(tag, message, this.#fids, frame.length);
    } catch (error) {
      const refusal = error instanceof NinepError ? error : invalidArgument(messageOf(error));
      this.#send(tag, { type: "Rerror", ename: refusal.message });
    }
  }

  #negotiate({ msize: offered, version }: NinepMessage<"Tversion">): Reply {
    this.#reset();
    if (offered < MIN_MESSAGE) throw invalidArgument(`msize must be at least ${MIN_MESSAGE}`);
    const msize = Math.min(offered, MAX_MESSAGE);
    if (![VERSION, `${VERSION}.u`, `${VERSION}.L`].includes(version)) {
      return { type: "Rversion", msize, version: "unknown" };
    }
    this.wire.maxFrame = msize;
    this.#fids = new FidTable(this.root, msize, this.options.auth);
    return { type: "Rversion", msize, version: VERSION };
  }

  #admit(tag: number, request: Request, fids: FidTable): void {
    // These only ever give something back, so a client at the limit can still get below it.
    const frees = ["Tflush", "Tclunk", "Tremove"].includes(request.type);
    let problem: string;
    if (this.#pending.has(tag)) problem = `tag ${tag} is in use`;
    else if (frees || this.#running.size < LIMITS.requests) return;
    else problem = `a connection may have ${LIMITS.requests} requests in flight; wait for some`;
    const refusal = invalidArgument(problem);
    if (request.type === "Twrite") fids.spoil(request.fid, refusal);
    throw refusal;
  }

  #start(
    tag: number,
    request: FidRequest | NinepMessage<"Tflush">,
    fids: FidTable,
    size: number,
  ): void {
    const { type } = request;
    const control = new AbortController();
    const pending: Pending = { type, control, settled: Promise.withResolvers(), flushed: false };
    const work = type === "Tflush" ? this.#flush(request.oldtag) : fids.answer(request, control);
    this.#pending.set(tag, pending);
    if (type === "Tread") this.#askedBytes += Math.min(request.count, this.wire.maxFrame);
    else this.#writingBytes += size;
    const running = work.catch((error) => this.#explain(error, pending)).then((reply) => {
      this.#running.delete(running);
      if (type !== "Tread") this.#writingBytes -= size;
      if (this.#pending.get(tag) === pending) {
        this.#pending.delete(tag);
        if (reply?.type === "Rattach") this.attached = true;
        if (reply) this.#send(tag, reply);
      }
      pending.settled.resolve();
    });
    this.#running.add(running);
  }

  /** Waits for the old request, whose reply must go first if it took effect. */
  async #flush(oldtag: number): Promise<Reply> {
    const old = this.#pending.get(oldtag);
    if (old) {
      old.flushed = true;
      old.control.abort();
      await (old.type === "Tread" ? withinGrace(old.settled.promise) : old.settled.promise);
      if (this.#pending.get(oldtag) === old) this.#pending.delete(oldtag);
    }
    return { type: "Rflush" };
  }

  #explain(error: unknown, { type, control, flushed }: Pending): Reply | undefined {
    const refuse = (ename: string): Reply => ({ type: "Rerror", ename });
    const closes = type === "Tclunk" || type === "Tremove";
    const chosen = error instanceof NinepError;
    if (control.signal.aborted && !closes && !chosen) {
      return flushed ? undefined : refuse(ERRORS.interrupted);
    }
    if (type === "Tclunk" && messageOf(error) !== ERRORS.badFid) this.#report(error);
    if (chosen) return refuse(error.message);
    if (type === "Twrite" || type === "Tclunk" || type === "Twstat") {
      return refuse(invalidArgument(messageOf(error)).message);
    }
    if (type === "Tread") return refuse(`${ERRORS.io}: ${messageOf(error)}`);
    this.#report(error);
    return refuse(ERRORS.io);
  }

  #send(tag: number, reply: Reply): void {
    const { maxFrame } = this.wire;
    let frame: Uint8Array;
    try {
      const room = Math.min(maxFrame - IO_HEADER, MAX_ERROR_BYTES);
      frame = encode(tag, reply.type === "Rerror" ? shorten(reply, room) : reply);
      if (frame.length > maxFrame) throw new RangeError(`${reply.type} exceeds msize ${maxFrame}`);
    } catch (error) {
      this.#report(error);
      frame = encode(tag, { type: "Rerror", ename: ERRORS.io });
    }
    this.wire.send(frame);
    if (this.wire.unsent > LIMITS.unsentBytes) {
      this.wire.close();
      this.close();
    }
  }

  #interruptAll(): void {
    for (const { control } of this.#pending.values()) control.abort();
  }

  #reset(): void {
    this.#interruptAll();
    this.#pending.clear();
    const dropping = this.#fids?.dropAll((error) => this.#report(error)).then(() => {
      this.#running.delete(dropping!);
    });
    if (dropping) this.#running.add(dropping);
    this.#fids = undefined;
  }

  #report(error: unknown): void {
    try {
      this.options.onError?.(error);
    } catch {
      // A log that cannot be written must not cost the client its reply.
    }
  }
}

function isRequest(message: NinepMessage): message is Request {
  return message.type.startsWith("T");
}

function shorten({ type, ename }: NinepMessage<"Rerror">, room: number): Reply {
  return { type, ename: toText(toBytes(ename).subarray(0, room)) };
}

async function withinGrace(work: Promise<unknown>): Promise<void> {
  const late = Promise.withResolvers<void>();
  const timer = setTimeout(late.resolve, GRACE_MS);
  await Promise.race([work, late.promise]);
  clearTimeout(timer);
}
