import { ignore, messageOf, UserError } from "../../../lib/base/errors.ts";
import { ENDING_SIGNALS, SIGNAL_EXITS } from "../../../lib/cli/exit_codes.ts";
import { plainMessage } from "../../client/errors.ts";
import type { SessionEvent } from "../../session/journal/events.ts";
import { Activity } from "./activity.ts";
import { diffLine } from "./diffs.ts";
import { Editor } from "./editor.ts";
import { footerOf, SPIN_MS } from "./footer.ts";
import { helpRows, verbRows } from "./help.ts";
import { loadHistory, remember } from "./history.ts";
import { Screen } from "./screen.ts";
import type { ServedSession } from "./served_session.ts";
import { Status } from "./status.ts";
import { bold, red } from "./style.ts";
import { remark, Transcript } from "./transcript.ts";

const RECENT_TURNS = 3;
const RECENT_ROWS = 200;
const CHANGE_STATUS = ["assistant", "end", "compacted", "clear", "undone"];

/** Joins a terminal to a session. */
export class Chat {
  readonly activity = new Activity();
  readonly screen: Screen = new Screen(() => footerOf(this, this.screen.size));
  readonly transcript: Transcript = new Transcript(() => this.#columns);
  readonly editor: Editor = new Editor(loadHistory(), {
    submit: (text) => this.send(text),
    control: (letter, alone) => this.#control(letter, alone),
    changed: () => this.screen.refresh(),
  });
  readonly status: Status;
  readonly #left = Promise.withResolvers<number>();
  #sending: Promise<void> = Promise.resolve();
  #keepsHistory = true;
  #killed = false;

  constructor(private readonly session: ServedSession) {
    this.status = new Status(session);
  }

  get #columns(): number {
    return this.screen.size.columns;
  }

  /** Runs until the user leaves, and gives the exit code. */
  async run(prompt: string): Promise<number> {
    const { past, coming } = await this.session.follow();
    for (const signal of ENDING_SIGNALS) {
      Deno.addSignalListener(signal, () => this.#left.resolve(SIGNAL_EXITS[signal]));
    }
    Deno.addSignalListener("SIGWINCH", () => this.screen.refresh());
    // A crash skips `finally`.
    for (const type of ["unload", "error", "unhandledrejection"]) {
      addEventListener(type, () => this.screen.close());
    }
    const spinner = setInterval(() => this.activity.running && this.screen.refresh(), SPIN_MS);
    try {
      this.screen.open();
      this.#say(`session ${this.session.name} · /help lists keys and commands`);
      this.#replay(past);
      this.#update();
      this.#attempt(this.status.updateSandbox());
      if (prompt.trim()) this.send(prompt);
      return await Promise.race([this.#left.promise, this.#readKeys(), this.#follow(coming)]);
    } finally {
      clearInterval(spinner);
      this.screen.print(this.transcript.endStream());
      if (this.editor.text) this.#say(`not sent: ${this.editor.text}`);
      this.screen.close();
    }
  }

  send(text: string): void {
    try {
      if (this.#keepsHistory) remember(text);
    } catch (error) {
      this.#keepsHistory = false;
      this.#say(`history is not being saved: ${messageOf(error)}`);
    }
    const word = text.trimEnd();
    if (word === "/quit" || word === "/exit") return this.#leave();
    if (word === "/help") return this.screen.print(["", ...helpRows(this.#columns)]);
    if (word === "/verbs") return this.screen.print(["", ...verbRows(this.#columns)]);
    if (word === "/stop") return this.#attempt(this.session.submit(word));
    const deliver = () => word === "/diff" ? this.#showDiff() : this.#submit(text);
    this.#sending = this.#sending.then(deliver).catch((error) => this.#complain(error));
  }

  async #submit(text: string): Promise<void> {
    const isVerb = /^\/[a-z]+(\s|$)/.test(text);
    const steers = this.activity.busy && !isVerb && !text.startsWith("!");
    if (isVerb) this.screen.print(["", ...remark(text, this.#columns, bold, "> ")]);
    this.#killed = text.trim() === "/kill";
    const turn = await this.session.submit(steers ? `/steer ${text}` : text);
    this.activity.used = true;
    if (turn !== undefined) this.activity.expect(turn);
    this.#update();
  }

  async #showDiff(): Promise<void> {
    const diff = (await this.session.read("diff")).trimEnd();
    if (diff === "") this.#say("the last turn changed no file");
    else this.screen.print(["", ...diff.split("\n").map(diffLine)]);
  }

  #control(letter: string, alone: boolean): boolean {
    const [offer] = this.activity.offers;
    if (letter === "c") this.#interrupt();
    else if (letter === "d" && this.editor.text === "") this.#leave();
    else if (letter === "l") this.screen.clear();
    else if (letter === "o") {
      if (offer && alone) this.#attempt(this.session.submit(`/allow ${offer}`));
    } else if (letter === "z") {
      this.screen.close();
      Deno.kill(0, "SIGTSTP");
      this.screen.open();
    } else return false;
    return true;
  }

  #interrupt(): void {
    if (!this.activity.busy && this.editor.text !== "") return this.editor.clear();
    if (!this.activity.busy) this.#say("Ctrl-D leaves");
    // Also when no turn is known: /compact and /undo run between turns.
    this.#attempt(this.session.submit("/stop"));
  }

  /** What was typed before leaving is delivered first, unless that hangs. */
  #leave(): void {
    const leave = () => this.#left.resolve(0);
    this.#sending.then(leave);
    setTimeout(leave, 3000);
  }

  #replay(past: SessionEvent[]): void {
    const starts = past.flatMap(({ type }, index) => type === "start" ? [index] : []);
    const from = starts.length > RECENT_TURNS ? starts.at(-RECENT_TURNS)! : 0;
    past.forEach((event) => this.activity.take(event));
    const rows = past.slice(from).flatMap((event) => this.transcript.rowsFor(event));
    if (from > 0 || rows.length > RECENT_ROWS) {
      this.#say(`earlier: olliesrv read s/${this.session.name}/chat`);
    }
    this.screen.print(rows.slice(-RECENT_ROWS));
  }

  async #follow(events: AsyncIterable<SessionEvent>): Promise<number> {
    for await (const event of events) {
      this.activity.take(event);
      this.screen.print(this.transcript.rowsFor(event));
      if (CHANGE_STATUS.includes(event.type)) this.#update();
      if (event.type === "sandbox") this.#attempt(this.status.updateSandbox());
    }
    if (!this.#killed) throw new UserError("the session was ended, or olliesrv stopped");
    this.activity.used = false;
    return 0;
  }

  async #readKeys(): Promise<number> {
    const buffer = new Uint8Array(1 << 16);
    for (let count; (count = await Deno.stdin.read(buffer).catch(() => null));) {
      this.editor.feed(buffer.slice(0, count));
    }
    return 0;
  }

  /** A status that cannot be read stays as it was; the turn reports the cause. */
  #update(): void {
    this.status.update().catch(ignore).then(() => this.screen.refresh());
  }

  #attempt(work: Promise<unknown>): void {
    work.then(() => this.screen.refresh(), (error) => this.#complain(error));
  }

  #say(text: string): void {
    this.screen.print(remark(text, this.#columns));
  }

  #complain(error: unknown): void {
    const text = plainMessage(error);
    this.screen.print(remark(text, this.#columns, red, "error: "));
  }
}
