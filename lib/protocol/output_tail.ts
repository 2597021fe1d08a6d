import { concat, NO_BYTES } from "../base/bytes.ts";

const KEPT_BYTES = 8192;
/** `git push -u` and `git branch -d` print this error, and still exit 0. */
const UNSAVED_GIT_CONFIG = /^error: could not (write|lock) config file .*/gm;

/** Keeps the end of a command's output, which usually says why the command failed. */
export class OutputTail {
  #bytes: Uint8Array = NO_BYTES;

  add(data: Uint8Array): void {
    this.#bytes = concat([this.#bytes, data.subarray(-KEPT_BYTES)]).slice(-KEPT_BYTES);
  }

  get text(): string {
    return new TextDecoder().decode(this.#bytes).replaceAll("\r\n", "\n");
  }

  /** The text to search for denials: all of it after a failure, else only git's config errors. */
  errorText(code: number): string | undefined {
    return code === 0 ? this.text.match(UNSAVED_GIT_CONFIG)?.join("\n") : this.text;
  }
}
