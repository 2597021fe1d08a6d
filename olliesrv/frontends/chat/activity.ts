import type { SessionEvent } from "../../session/journal/events.ts";

/** What a session's events leave open: turns, and refused hosts. */
export class Activity {
  /** Prompts that wait for their turn. */
  readonly queued = new Map<number, string>();
  /** Oldest first, so that a new denial never changes the offer under the user's finger. */
  readonly offers = new Set<string>();
  running: { turn: number; at: number } | undefined;
  /** Whether anybody has used the session. */
  used = false;
  #lastPrompt = 0;
  #submitted = 0;

  get busy(): boolean {
    return this.running !== undefined || this.queued.size > 0 || this.#submitted > this.#lastPrompt;
  }

  /** A turn was accepted, though its events may be yet to come. */
  expect(turn: number): void {
    this.#submitted = turn;
  }

  take(event: SessionEvent): void {
    switch (event.type) {
      case "prompt":
        this.used = true;
        this.#lastPrompt = event.turn;
        return void this.queued.set(event.turn, event.text);
      case "withdrawn":
        return void this.queued.delete(event.turn);
      case "start":
        this.running = event;
        this.offers.clear();
        return void this.queued.delete(event.turn);
      case "end":
        this.running = undefined;
        return;
      case "denial":
        return void (event.allow !== undefined && this.offers.add(event.allow));
      case "allow":
        return void this.offers.delete(event.host);
    }
  }
}
