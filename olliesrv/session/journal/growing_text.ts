const encoder = new TextEncoder();

/** Text that only grows, read by byte offset. Appending takes amortised linear time. */
export class GrowingText {
  #bytes = new Uint8Array(0);
  #length = 0;

  get length(): number {
    return this.#length;
  }

  append(text: string): void {
    const added = encoder.encode(text);
    const needed = this.#length + added.length;
    if (needed > this.#bytes.length) {
      const larger = new Uint8Array(Math.max(needed, this.#bytes.length * 2));
      larger.set(this.#bytes);
      this.#bytes = larger;
    }
    this.#bytes.set(added, this.#length);
    this.#length = needed;
  }

  read(offset: number, count: number): Uint8Array {
    return this.#bytes.subarray(offset, Math.min(offset + count, this.#length));
  }
}
