/** Replaces fixed strings in bytes. A string here holds one byte in each character. */
import { Buffer } from "node:buffer";

export const latin1 = (bytes: Uint8Array): string =>
  Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length).toString("latin1");
export const fromLatin1 = (text: string): Uint8Array => Buffer.from(text, "latin1");
/** The UTF-8 bytes of `text`. */
export const byteString = (text: string): string => Buffer.from(text).toString("latin1");

export class Replacer {
  readonly #pairs: ReadonlyMap<string, string>;
  readonly #pattern: RegExp;

  /** Where two strings begin at one place, the longer is replaced. */
  constructor(pairs: Iterable<readonly [sought: string, put: string]> = []) {
    this.#pairs = new Map(pairs);
    const sought = [...this.#pairs.keys()].sort((a, b) => b.length - a.length);
    this.#pattern = RegExp(sought.map(RegExp.escape).join("|") || "[]", "g");
  }

  get isEmpty(): boolean {
    return this.#pairs.size === 0;
  }

  all(text: string): string {
    return text.replace(this.#pattern, (found) => this.#pairs.get(found)!);
  }

  /** Like `all`, but keeps every offset: each replacement is cut or padded to fit. */
  sameLength(): Replacer {
    return new Replacer(
      this.#pairs.entries().map(([sought, put]) => [
        sought,
        put.padEnd(sought.length, "_").slice(-sought.length),
      ]),
    );
  }

  /** Replaces in the start of a stream. `rest` may begin a sought string, and must wait for more. */
  start(text: string): { done: string; rest: string } {
    let [done, at, end] = ["", 0, this.#unfinishedAt(text, 0)];
    for (const { index, 0: found } of text.matchAll(this.#pattern)) {
      if (index >= end) break;
      done += text.slice(at, index) + this.#pairs.get(found);
      at = index + found.length;
      if (at > end) end = this.#unfinishedAt(text, at);
    }
    return { done: done + text.slice(at, end), rest: text.slice(end) };
  }

  #unfinishedAt(text: string, from: number): number {
    let first = text.length;
    for (const sought of this.#pairs.keys()) {
      let at = Math.max(from, text.length - sought.length + 1);
      while ((at = text.indexOf(sought[0]!, at)) >= 0 && !sought.startsWith(text.slice(at))) at++;
      if (at >= 0) first = Math.min(first, at);
    }
    return first;
  }
}

/** Replaces in a stream, however it is cut into pieces. */
export class StreamReplacer {
  #rest = "";

  constructor(private readonly current: () => Replacer) {}

  push(piece: Uint8Array): Uint8Array {
    const replacer = this.current();
    if (replacer.isEmpty && this.#rest === "") return piece;
    const { done, rest } = replacer.start(this.#rest + latin1(piece));
    this.#rest = rest;
    return fromLatin1(done);
  }

  /** Gives what was held back. */
  flush(): Uint8Array {
    const rest = this.#rest;
    this.#rest = "";
    return fromLatin1(rest && this.current().all(rest));
  }
}
