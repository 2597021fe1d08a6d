import { createInterface, emitKeypressEvents, type Interface, type Key } from "node:readline";
import { PassThrough } from "node:stream";
import { HISTORY_SIZE } from "./history.ts";
import { breakRows, plain, widthOf } from "./layout.ts";
import { Pastes } from "./pastes.ts";
import type { Footer } from "./screen.ts";
import { bold } from "./style.ts";

export interface EditorActions {
  submit(text: string): void;
  /** Sees each Ctrl key first; true if handled. `alone` is false if more input came with it. */
  control(letter: string, alone: boolean): boolean;
  changed(): void;
}

/** A noncharacter that stands in for a newline, which would make readline submit the input. */
const BREAK = "\ufdd0";
const fold = (text: string): string => text.replace(/\r\n?|\n/g, BREAK);
const unfold = (text: string): string => text.replaceAll(BREAK, "\n");

/** The input field. readline does the editing and history; `view` does the drawing. */
export class Editor {
  readonly #keys = new PassThrough();
  readonly #line: Interface;
  readonly #pastes = new Pastes();
  #burst: Key[] | undefined;

  constructor(history: string[], private readonly actions: EditorActions) {
    this.#line = createInterface({
      input: new PassThrough(),
      terminal: true,
      history: history.map(fold).reverse(),
      historySize: HISTORY_SIZE,
    });
    this.#line.on("line", (line) => line.trim() && actions.submit(unfold(line)));
    emitKeypressEvents(this.#keys);
    this.#keys.on("keypress", (_, key: Key) => this.#burst?.push(key));
  }

  get text(): string {
    return unfold(this.#line.line);
  }

  insert(text: string): void {
    this.#line.write(fold(text));
  }

  clear(): void {
    this.#line.write("", { ctrl: true, name: "e" });
    this.#line.write("", { ctrl: true, name: "u" });
  }

  /** Handles the bytes of one read from the terminal. */
  feed(bytes: Uint8Array): void {
    const inputs = this.#pastes.split(bytes);
    for (const { text, pasted } of inputs) {
      if (pasted) this.insert(text);
      else this.#type(text, inputs.length === 1);
    }
    this.actions.changed();
  }

  /** Renders at most `height` rows of the input, around the cursor. */
  view(columns: number, height: number): Footer {
    const rowsOf = (text: string) =>
      plain(unfold(text)).split("\n").flatMap((line) => breakRows(line, columns - 2));
    const before = rowsOf(this.#line.line.slice(0, this.#line.cursor));
    const first = Math.max(before.length - height, 0);
    const rows = rowsOf(this.#line.line).slice(first, first + height)
      .map((row, index) => (index > 0 ? "  " : first > 0 ? "… " : bold("> ")) + row);
    return { rows, row: before.length - 1 - first, column: 2 + widthOf(before.at(-1)!) };
  }

  #type(text: string, isWholeRead: boolean): void {
    const keys: Key[] = this.#burst = [];
    this.#keys.emit("data", text);
    this.#burst = undefined;
    const alone = isWholeRead && keys.length === 1;
    keys.forEach((key, index) => this.#press(key, keys[index + 1], alone));
  }

  #press(key: Key, next: Key | undefined, alone: boolean): void {
    const { sequence = "", name = "" } = key;
    if (name === "return" || name === "enter") {
      if (name === "return" && next?.name === "enter") return;
      // More keys in the same read mean a paste, from a terminal without bracketed paste.
      if (name === "enter" || key.meta || next) this.insert("\n");
      else this.#line.write("", key);
    } else if (!key.ctrl || !this.actions.control(name, alone)) {
      this.#line.write(sequence.startsWith("\x1b") ? "" : sequence, key);
    }
  }
}
