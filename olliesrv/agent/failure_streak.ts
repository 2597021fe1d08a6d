import type { ToolResult } from "../../lib/tools/tool.ts";
import type { PlannedCall } from "./events.ts";

export const WARN_AT = 3;
export const STOP_AT = 5;

/** Counts how often one call has failed in the same way, with no success in between. */
export class FailureStreak {
  readonly #counts = new Map<string, number>();

  /** Records one round of calls, and returns the longest streak among them. */
  addRound(calls: readonly PlannedCall[], results: readonly ToolResult[]): number {
    if (results.some((result) => !result.isError)) {
      this.#counts.clear();
      return 0;
    }
    // Numbers and ids are stripped, since they differ between runs of the same failure.
    const keys = calls.map(({ name, arguments: given }, index) =>
      `${name} ${given} ${results[index]?.text.slice(-500).replace(/[\da-f-]{8,}|\d+/g, "")}`
    );
    for (const key of new Set(keys)) this.#counts.set(key, (this.#counts.get(key) ?? 0) + 1);
    return Math.max(...keys.map((key) => this.#counts.get(key)!));
  }
}
