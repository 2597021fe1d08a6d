import { concat, NO_BYTES } from "../base/bytes.ts";

const KEPT_BYTES = 8192;
/** `git push -u` and `git branch -d` say this, and still exit 0. */
const UNSAVED_GIT_CONFIG = /^error: could not (write|lock) config file .*/gm;

/** The end of a command's output, where it says why it failed. */
export class OutputTail {
  #bytes: Uint8Array = NO_BYTES;

  add(data: Uint8Array): void {
    this.#bytes = concat([this.#bytes, data.subarray(-KEPT_BYTES)]).slice(-KEPT_BYTES);
  }

  get text(): string {
    return new TextDecoder().decode(this.#bytes).replaceAll("\r\n", "\n");
  }

  /** What may tell of a denial, in a command that ended with `code`. */
  complaints(code: number): string | undefined {
    return code === 0 ? this.text.match(UNSAVED_GIT_CONFIG)?.join("\n") : this.text;
  }
}
