import { ignore, messageOf } from "../../base/errors.ts";
import type { ByteStream } from "../../base/streams.ts";
import { decode, encode, tagOf } from "../codec.ts";
import { ConnectionLost, NinepError, ProtocolError } from "../errors.ts";
import { NO_TAG, type Reply, type ReplyTo, type Request } from "../messages.ts";
import { MessageStream } from "../wire.ts";

interface Call {
  readonly request: Request;
  resolve(reply: Reply): void;
  reject(error: unknown): void;
  /** A flushed call keeps its tag until the Rflush, whether or not a reply comes first. */
  flushed: boolean;
}

/** Allocates fid or tag numbers from 0, and reuses those that were freed. */
export class NumberPool {
  readonly #free: number[] = [];
  #next = 0;

  take(): number {
    return this.#free.pop() ?? this.#next++;
  }

  give(number: number): void {
    this.#free.push(number);
  }
}

/** The client's message layer: matches each reply to its request, and validates it. */
export class Channel {
  /** Resolves, with the reason, when the connection has ended. */
  readonly closed: Promise<ConnectionLost>;
  readonly wire: MessageStream;
  readonly #calls = new Map<number, Call>();
  readonly #tags = new NumberPool();
  #lost: ConnectionLost | undefined;

  constructor(stream: ByteStream) {
    this.wire = new MessageStream(stream);
    this.closed = this.#receive().then(
      () => this.end(new ConnectionLost("the 9P server closed the connection")),
      (cause) =>
        this.end(new ConnectionLost(`the 9P connection failed: ${messageOf(cause)}`, { cause })),
    );
  }

  get lost(): ConnectionLost | undefined {
    return this.#lost;
  }

  /** An abort rejects at once and sends Tflush; the request may still have taken effect. */
  call<Sent extends Request>(request: Sent, signal?: AbortSignal): Promise<ReplyTo<Sent>> {
    return new Promise<Reply>((resolve, reject) => {
      if (this.#lost) throw this.#lost;
      signal?.throwIfAborted();
      // Half of the tags are reserved for Tflush, so that every call can be flushed.
      if (request.type !== "Tflush" && this.#calls.size >= NO_TAG >> 1) {
        throw new RangeError("too many 9P requests are in flight; wait for some");
      }
      const [tag, frame] = this.#frame(request);
      const flush = () => {
        call.flushed = true;
        reject(signal?.reason);
        this.call({ type: "Tflush", oldtag: tag }).catch(ignore);
      };
      const call: Call = {
        request,
        flushed: false,
        resolve: (reply) => (signal?.removeEventListener("abort", flush), resolve(reply)),
        reject: (error) => (signal?.removeEventListener("abort", flush), reject(error)),
      };
      signal?.addEventListener("abort", flush, { once: true });
      this.#calls.set(tag, call);
      this.wire.send(frame);
    }) as Promise<ReplyTo<Sent>>;
  }

  end(reason: ConnectionLost): ConnectionLost {
    this.#lost ??= reason;
    this.wire.close();
    for (const call of this.#calls.values()) call.reject(this.#lost);
    this.#calls.clear();
    return this.#lost;
  }

  #frame(request: Request): [tag: number, frame: Uint8Array] {
    const tag = request.type === "Tversion" ? NO_TAG : this.#tags.take();
    try {
      const frame = encode(tag, request);
      if (frame.length <= this.wire.maxFrame) return [tag, frame];
      throw new RangeError(`${request.type} exceeds the ${this.wire.maxFrame} bytes of a message`);
    } catch (error) {
      this.#forget(tag);
      throw error;
    }
  }

  async #receive(): Promise<void> {
    for await (const frame of this.wire.frames()) {
      const tag = tagOf(frame);
      const call = this.#calls.get(tag);
      if (!call) throw new ProtocolError(`the server answered tag ${tag}, which was not asked`);
      const { request } = call;
      const reply = decode(frame) as Reply;
      if (!answers(request, reply)) {
        throw new ProtocolError(`the server sent a wrong ${reply.type} for ${request.type}`);
      }
      if (call.flushed) continue;
      this.#forget(tag);
      if (request.type === "Tflush" && this.#calls.get(request.oldtag)?.flushed) {
        this.#forget(request.oldtag);
      }
      if (reply.type === "Rerror") call.reject(new NinepError(reply.ename));
      else call.resolve(reply);
    }
  }

  #forget(tag: number): void {
    this.#calls.delete(tag);
    if (tag !== NO_TAG) this.#tags.give(tag);
  }
}

function answers(request: Request, reply: Reply): boolean {
  if (reply.type === "Rerror") return true;
  switch (request.type) {
    case "Tread":
      return reply.type === "Rread" && reply.data.length <= request.count;
    case "Twrite":
      return reply.type === "Rwrite" && reply.count <= request.data.length;
    case "Twalk":
      return reply.type === "Rwalk" && reply.qids.length <= request.names.length;
    default:
      return reply.type === `R${request.type.slice(1)}`;
  }
}
