/** Bytes that wait their turn, in one buffer: the collector would let 64 MB of copies pile up. */
export class Backlog {
  #room = new Uint8Array(0);
  #start = 0;
  #end = 0;

  get length(): number {
    return this.#end - this.#start;
  }

  get bytes(): Uint8Array<ArrayBuffer> {
    return this.#room.subarray(this.#start, this.#end);
  }

  add(data: Uint8Array): void {
    if (this.#end + data.length > this.#room.length) {
      const { bytes } = this;
      const needed = bytes.length + data.length;
      // With room to spare, so that bytes are seldom moved.
      if (2 * needed > this.#room.length) this.#room = new Uint8Array(3 * needed);
      this.#room.set(bytes);
      [this.#start, this.#end] = [0, bytes.length];
    }
    this.#room.set(data, this.#end);
    this.#end += data.length;
  }

  drop(count: number): void {
    this.#start += count;
    if (this.length === 0) this.#start = this.#end = 0;
  }
}
