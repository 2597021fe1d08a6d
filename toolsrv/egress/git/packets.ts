/** Git's pkt-line framing. Texts are byte strings. */
import { fromLatin1, latin1 } from "../../../lib/base/replacer.ts";
import type { Body } from "../wire/http_message.ts";
import { ProxyError } from "../wire/proxy_types.ts";

export const FLUSH = "0000";
const MAX_PAYLOAD = 65_000;
const MAX_SECTION_BYTES = 64 * 1024 * 1024;

export const packet = (text: string): string =>
  (Math.min(text.length, MAX_PAYLOAD) + 4).toString(16).padStart(4, "0") +
  text.slice(0, MAX_PAYLOAD);

export const section = (lines: readonly string[]): string => lines.map(packet).join("") + FLUSH;

/** `text` as the packets of side band 1, with a flush after them. */
export const inSideBand = (text: string): string =>
  section(Array.from(text.matchAll(/.{1,990}/gs), ([part]) => `\x01${part}`));

export class PacketReader {
  readonly #pieces: AsyncIterator<Uint8Array>;
  #unread = "";

  constructor(body: Body) {
    this.#pieces = (async function* () {
      yield* body;
    })();
  }

  /** The packets up to the next flush. */
  async section(): Promise<string[]> {
    const lines: string[] = [];
    for (let room = MAX_SECTION_BYTES;;) {
      const digits = await this.#take(4);
      if (digits === FLUSH) return lines;
      const length = /^[\da-f]{4}$/.test(digits) ? parseInt(digits, 16) : 0;
      if (length <= 4 || length > MAX_PAYLOAD || (room -= length) < 0) {
        throw new ProxyError(400, "that is not git's protocol");
      }
      lines.push(await this.#take(length - 4));
    }
  }

  /** Yields `first`, and then all that has not been read. */
  async *rest(first = ""): AsyncGenerator<Uint8Array> {
    yield fromLatin1(first + this.#unread);
    yield* { [Symbol.asyncIterator]: () => this.#pieces };
  }

  async #take(count: number): Promise<string> {
    while (this.#unread.length < count) {
      const { done, value } = await this.#pieces.next();
      if (done) throw new ProxyError(400, "git's message ended early");
      this.#unread += latin1(value);
    }
    const taken = this.#unread.slice(0, count);
    this.#unread = this.#unread.slice(count);
    return taken;
  }
}
