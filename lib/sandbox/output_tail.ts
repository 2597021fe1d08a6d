import { concat, NO_BYTES } from "../9p/bytes.ts";

const KEPT_BYTES = 8192;

/** The end of a command's output, where it says why it failed. */
export class OutputTail {
  #bytes: Uint8Array = NO_BYTES;

  add(data: Uint8Array): void {
    this.#bytes = concat([this.#bytes, data.subarray(-KEPT_BYTES)]).slice(-KEPT_BYTES);
  }

  get text(): string {
    return new TextDecoder().decode(this.#bytes).replaceAll("\r\n", "\n");
  }
}
