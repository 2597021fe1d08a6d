/** The alternate screens, application cursor keys, mouse and focus reports, and bracketed paste. */
const USUALLY_OFF = [1, 47, 1047, 1049, 1000, 1002, 1003, 1004, 1006, 2004];
/** Line wrap, and the visible cursor. */
const USUALLY_ON = [7, 25];
const LONGEST_SEQUENCE = 40;
// deno-lint-ignore no-control-regex
const MODE_CHANGE = /\x1b\[\?([\d;]+)([hl])/g;
const latin1 = new TextDecoder("latin1");

/** Tracks the terminal modes that output changes, since a killed program cannot restore them. */
export class ScreenModes {
  readonly #changed = new Set<number>();
  #carried = "";

  watch(data: Uint8Array): void {
    const text = this.#carried + latin1.decode(data);
    for (const [, modes, state] of text.matchAll(MODE_CHANGE)) {
      for (const mode of modes!.split(";").map(Number)) {
        if ((state === "h" ? USUALLY_OFF : USUALLY_ON).includes(mode)) this.#changed.add(mode);
        else this.#changed.delete(mode);
      }
    }
    this.#carried = text.slice(-LONGEST_SEQUENCE);
  }

  /** The escape sequences that restore the changed modes. */
  get undoing(): string {
    return Array.from(
      this.#changed,
      (mode) => `\x1b[?${mode}${USUALLY_ON.includes(mode) ? "h" : "l"}`,
    )
      .join("");
  }
}
