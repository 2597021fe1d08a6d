import { ignore, messageOf, UserError } from "../../../lib/base/errors.ts";
import { ENDING_SIGNALS, SIGNAL_EXITS } from "../../../lib/cli/exit_codes.ts";
import { plainMessage } from "../../client/errors.ts";
import { toText } from "../../../lib/base/bytes.ts";
import { Asking } from "./asking.ts";
import type { Question, SessionEvent } from "../../session/journal/events.ts";
import { isCommand } from "../../session/prompt_kinds.ts";
import { Activity } from "./activity.ts";
import { diffLine } from "./diffs.ts";
import { Editor } from "./editor.ts";
import { footerOf, SPIN_MS } from "./footer.ts";
import { helpRows, verbRows } from "./help.ts";
import { appendHistory, loadHistory } from "./history.ts";
import { Screen } from "./screen.ts";
import type { ServedSession } from "./served_session.ts";
import { Status } from "./status.ts";
import { bold, red } from "./style.ts";
import { noticeRows, Transcript } from "./transcript.ts";

const RECENT_TURNS = 3;
const RECENT_ROWS = 200;
const DIFF_FILES = new Map([["/diff", "diff"], ["/diff --stat", "diffstat"], [
  "/changes",
  "changes",
]]);
const CHANGE_STATUS = ["assistant", "end", "compacted", "clear", "undone"];

/** The interactive terminal client for one session. */
export class Chat {
  readonly activity = new Activity();
  readonly screen: Screen = new Screen(() => footerOf(this, this.screen.size));
  readonly transcript: Transcript = new Transcript(() => this.#columns);
  readonly editor: Editor = new Editor(loadHistory(), {
    submit: (text) => this.send(text),
    control: (letter, alone) => this.#control(letter, alone),
    changed: () => this.screen.refresh(),
  });
  readonly asking = new Asking({
    answer: (id, word) => this.#inBackground(this.session.submit(`/answer ${id} ${word}`)),
    type: (text) => this.editor.insert(text),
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

  /** Runs until the user quits, and returns the exit code. */
  async run(prompt: string): Promise<number> {
    const { past, coming } = await this.session.follow();
    const questions = await this.session.questions();
    for (const signal of ENDING_SIGNALS) {
      Deno.addSignalListener(signal, () => this.#left.resolve(SIGNAL_EXITS[signal]));
    }
    Deno.addSignalListener("SIGWINCH", () => this.screen.refresh());
    // Restore the terminal on a crash too, which skips `finally`.
    for (const type of ["unload", "error", "unhandledrejection"]) {
      addEventListener(type, () => this.screen.close());
    }
    const spinner = setInterval(() => this.activity.running && this.screen.refresh(), SPIN_MS);
    try {
      this.screen.open();
      this.#notice(`session ${this.session.name} · /help lists keys and commands`);
      this.#replay(past);
      this.#updateStatus();
      this.#inBackground(this.status.updateSandbox());
      // A lost connection is reported by the events.
      this.#showQuestions(questions).catch(ignore);
      if (prompt.trim()) this.send(prompt);
      return await Promise.race([this.#left.promise, this.#readKeys(), this.#follow(coming)]);
    } finally {
      clearInterval(spinner);
      this.screen.print(this.transcript.endStream());
      if (this.editor.text) this.#notice(`not sent: ${this.editor.text}`);
      this.screen.close();
    }
  }

  send(text: string): void {
    try {
      if (this.#keepsHistory) appendHistory(text);
    } catch (error) {
      this.#keepsHistory = false;
      this.#notice(`history is not being saved: ${messageOf(error)}`);
    }
    const word = text.trimEnd();
    if (word === "/quit" || word === "/exit") return this.#leave();
    if (word === "/help") return this.screen.print(["", ...helpRows(this.#columns)]);
    if (word === "/verbs") return this.screen.print(["", ...verbRows(this.#columns)]);
    if (word === "/stop") return this.#inBackground(this.session.submit(word));
    const file = DIFF_FILES.get(word);
    const deliver = () => file ? this.#showDiff(file) : this.#submit(text);
    this.#sending = this.#sending.then(deliver).catch((error) => this.#showError(error));
  }

  async #submit(text: string): Promise<void> {
    const isVerb = /^\/[a-z]+(\s|$)/.test(text);
    const steers = this.activity.busy && !isVerb && !isCommand(text);
    if (isVerb) this.screen.print(["", ...noticeRows(text, this.#columns, bold, "> ")]);
    this.#killed = text.trim() === "/kill";
    const turn = await this.session.submit(steers ? `/steer ${text}` : text);
    this.activity.used = true;
    if (turn !== undefined) this.activity.expect(turn);
    this.#updateStatus();
  }

  async #showDiff(file: string): Promise<void> {
    const diff = (await this.session.read(file)).trimEnd();
    const scope = file === "changes" ? "this session" : "the last turn";
    if (diff === "") this.#notice(`${scope} changed no file`);
    else this.screen.print(["", ...diff.split("\n").map(diffLine)]);
  }

  #control(letter: string, alone: boolean): boolean {
    const [host] = this.activity.deniedHosts;
    if (letter === "c") this.#interrupt();
    else if (letter === "d" && this.editor.text === "") this.#leave();
    else if (letter === "l") this.screen.clear();
    else if (letter === "o") {
      const [question] = this.asking.open;
      if (question && alone) this.asking.answer(question, "yes");
      else if (host && alone) this.#inBackground(this.session.submit(`/allow ${host}`));
    } else if (letter === "z") {
      this.screen.close();
      Deno.kill(0, "SIGTSTP");
      this.screen.open();
    } else return false;
    return true;
  }

  #interrupt(): void {
    if (!this.activity.busy && this.editor.text !== "") return this.editor.clear();
    if (!this.activity.busy) this.#notice("Ctrl-D leaves");
    // Sent even when no turn is running, to stop /compact and /undo, which run between turns.
    this.#inBackground(this.session.submit("/stop"));
  }

  /** Quits once pending input has been sent, or after 3 s. */
  #leave(): void {
    const leave = () => this.#left.resolve(0);
    this.#sending.then(leave);
    setTimeout(leave, 3000);
  }

  #replay(past: SessionEvent[]): void {
    const starts = past.flatMap(({ type }, index) => type === "start" ? [index] : []);
    const from = starts.length > RECENT_TURNS ? starts.at(-RECENT_TURNS)! : 0;
    past.forEach((event) => this.activity.apply(event));
    const rows = past.slice(from).flatMap((event) => this.transcript.rowsFor(event));
    if (from > 0 || rows.length > RECENT_ROWS) {
      this.#notice(`earlier: olliesrv read s/${this.session.name}/chat`);
    }
    this.screen.print(rows.slice(-RECENT_ROWS));
  }

  async #follow(events: AsyncIterable<SessionEvent>): Promise<number> {
    for await (const event of events) {
      this.activity.apply(event);
      this.screen.print(this.transcript.rowsFor(event));
      if (CHANGE_STATUS.includes(event.type)) this.#updateStatus();
      if (event.type === "sandbox") this.#inBackground(this.status.updateSandbox());
    }
    if (!this.#killed) throw new UserError("the session was ended, or olliesrv stopped");
    this.activity.used = false;
    return 0;
  }

  async #showQuestions(lists: AsyncIterable<Question[]>): Promise<void> {
    for await (const open of lists) {
      if (this.asking.open.length === 0 && open.length > 0) this.screen.ring();
      this.asking.open = open;
      this.screen.refresh();
    }
  }

  async #readKeys(): Promise<number> {
    const buffer = new Uint8Array(1 << 16);
    for (let count; (count = await Deno.stdin.read(buffer).catch(() => null));) {
      const input = buffer.slice(0, count);
      if (!this.asking.takes(toText(input), this.editor.text === "")) this.editor.feed(input);
    }
    return 0;
  }

  /** Refreshes the status line. Errors are ignored here, since the turn reports their cause. */
  #updateStatus(): void {
    this.status.update().catch(ignore).then(() => this.screen.refresh());
  }

  #inBackground(work: Promise<unknown>): void {
    work.then(() => this.screen.refresh(), (error) => this.#showError(error));
  }

  #notice(text: string): void {
    this.screen.print(noticeRows(text, this.#columns));
  }

  #showError(error: unknown): void {
    const text = plainMessage(error);
    this.screen.print(noticeRows(text, this.#columns, red, "error: "));
  }
}
