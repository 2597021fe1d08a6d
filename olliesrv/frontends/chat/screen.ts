import { writeAllSync } from "../../../lib/base/bytes.ts";
import { attempt } from "../../../lib/base/errors.ts";
import { breakRows, widthOf } from "./layout.ts";

/** The rows below the scrollback, each narrower than the terminal, and the cursor's position. */
export interface Footer {
  readonly rows: string[];
  readonly row: number;
  readonly column: number;
}

const FRAME_MS = 16;
const [PASTE_ON, PASTE_OFF] = ["\x1b[?2004h", "\x1b[?2004l"];
const [HIDE_CURSOR, SHOW_CURSOR] = ["\x1b[?25l", "\x1b[?25h"];
const RESET = Deno.noColor ? "" : "\x1b[0m";

const up = (rows: number): string => rows > 0 ? `\x1b[${rows}A` : "";
// Writes fail after a hangup. That is ignored, since the end of stdin then ends the chat.
const send = (text: string) => attempt(() => writeAllSync(Deno.stdout, text));

/** Appends to the terminal's own scrollback, and redraws only a footer. */
export class Screen {
  #queued: string[] = [];
  #drawn: Footer | undefined;
  #timer: ReturnType<typeof setTimeout> | undefined;
  #open = false;

  constructor(private readonly footer: () => Footer) {}

  /** Leaves the last column unused, since terminals differ in how they wrap a full row. */
  get size(): { columns: number; rows: number } {
    const { columns, rows } = attempt(() => Deno.consoleSize()) ?? {};
    return { columns: Math.max((columns || 80) - 1, 8), rows: rows || 24 };
  }

  open(): void {
    Deno.stdin.setRaw(true);
    this.#open = true;
    send(PASTE_ON);
    this.refresh();
  }

  /** Flushes queued rows, erases the footer and restores the terminal's modes. */
  close(): void {
    if (!this.#open) return;
    this.#open = false;
    send(this.#flush() + RESET + PASTE_OFF + SHOW_CURSOR);
    attempt(() => Deno.stdin.setRaw(false));
  }

  print(rows: readonly string[]): void {
    for (const row of rows) this.#queued.push(row);
    this.refresh();
  }

  ring(): void {
    send("\x07");
  }

  clear(): void {
    this.#drawn = undefined;
    send("\x1b[H\x1b[2J");
  }

  refresh(): void {
    this.#timer ??= setTimeout(() => {
      this.#timer = undefined;
      if (this.#open) this.#draw();
    }, FRAME_MS);
  }

  #draw(): void {
    const settled = this.#flush();
    const { rows, row, column } = this.#drawn = this.footer();
    const cursor = `${up(rows.length - 1 - row)}\x1b[${column + 1}G`;
    send(HIDE_CURSOR + settled + rows.join("\r\n") + RESET + cursor + SHOW_CURSOR);
  }

  /** Returns output that erases the footer, as re-wrapped by a resize, and prints queued rows. */
  #flush(): string {
    const { rows = [], row = 0, column = 0 } = this.#drawn ?? {};
    this.#drawn = undefined;
    const width = this.size.columns + 1;
    const above = rows.slice(0, row).flatMap((text) => breakRows(text, width)).length;
    const within = Math.floor(Math.min(column, Math.max(widthOf(rows[row] ?? "") - 1, 0)) / width);
    // Erasing down from the top left corner would make tmux copy the screen to its history.
    const erase = `${up(above + within)}\r\x1b[K\x1b[C\x1b[J\r`;
    return erase + this.#queued.splice(0).map((text) => `${text}\r\n`).join("");
  }
}
