import type { SessionEvent } from "../../session/journal/events.ts";

/** Tracks a session's running and queued turns, and its denied hosts, from its events. */
export class Activity {
  /** Queued prompts, by turn number. */
  readonly queued = new Map<number, string>();
  /** Denied hosts. Ctrl-O allows the oldest, so a new denial cannot change it mid-keypress. */
  readonly deniedHosts = new Set<string>();
  running: { turn: number; at: number } | undefined;
  /** True once any client has submitted something to the session. */
  used = false;
  #lastPrompt = 0;
  #submitted = 0;

  get busy(): boolean {
    return this.running !== undefined || this.queued.size > 0 || this.#submitted > this.#lastPrompt;
  }

  /** Counts `turn` as pending from when `submit` returns, which may be before its events arrive. */
  expect(turn: number): void {
    this.#submitted = turn;
  }

  apply(event: SessionEvent): void {
    switch (event.type) {
      case "prompt":
        this.used = true;
        this.#lastPrompt = event.turn;
        return void this.queued.set(event.turn, event.text);
      case "withdrawn":
        return void this.queued.delete(event.turn);
      case "start":
        this.running = event;
        this.deniedHosts.clear();
        return void this.queued.delete(event.turn);
      case "end":
        this.running = undefined;
        return;
      case "denial":
        return void (event.allow !== undefined && this.deniedHosts.add(event.allow));
      case "allow":
        return void this.deniedHosts.delete(event.host);
    }
  }
}
