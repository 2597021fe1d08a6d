/** A byte queue in one reused buffer. With a copy per chunk, V8 lets 64 MB of garbage pile up. */
export class Backlog {
  #buffer = new Uint8Array(0);
  #start = 0;
  #end = 0;

  get length(): number {
    return this.#end - this.#start;
  }

  get bytes(): Uint8Array<ArrayBuffer> {
    return this.#buffer.subarray(this.#start, this.#end);
  }

  add(data: Uint8Array): void {
    if (this.#end + data.length > this.#buffer.length) {
      const { bytes } = this;
      const needed = bytes.length + data.length;
      // Allocate extra, so that bytes are seldom moved.
      if (2 * needed > this.#buffer.length) this.#buffer = new Uint8Array(3 * needed);
      this.#buffer.set(bytes);
      [this.#start, this.#end] = [0, bytes.length];
    }
    this.#buffer.set(data, this.#end);
    this.#end += data.length;
  }

  drop(count: number): void {
    this.#start += count;
    if (this.length === 0) this.#start = this.#end = 0;
  }
}
