const SMALLEST_KEPT = 16 * 1024;
const MOST_KEPT_BYTES = 8 * 1024 * 1024;

/** Recycles large buffers: allocating costs more than a copy, and V8 lets 64 MB of them pile up. */
export class BufferPool {
  #spare: ArrayBufferLike[] = [];

  take(length: number): Uint8Array {
    if (length < SMALLEST_KEPT) return new Uint8Array(length);
    const size = 2 ** Math.ceil(Math.log2(length));
    const index = this.#spare.findLastIndex(({ byteLength }) => byteLength === size);
    const buffer = index < 0 ? new ArrayBuffer(size) : this.#spare.splice(index, 1)[0]!;
    return new Uint8Array(buffer, 0, length);
  }

  /** Returns the whole buffer behind the given view to the pool. */
  give({ buffer }: Uint8Array): void {
    if (buffer.byteLength < SMALLEST_KEPT) return;
    this.#spare.push(buffer);
    while (this.#spare.reduce((sum, each) => sum + each.byteLength, 0) > MOST_KEPT_BYTES) {
      this.#spare.shift();
    }
  }

  clear(): void {
    this.#spare = [];
  }
}
