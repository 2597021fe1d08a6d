import type { Usage } from "../../providers/shared/model.ts";

/** In US dollars. Undefined once a request with an unknown price is in the sum. */
type Cost = number | undefined;

const add = (sum: Cost, cost: Cost): Cost =>
  sum === undefined || cost === undefined ? undefined : sum + cost;
const dollars = (cost: Cost): string => cost === undefined ? "unknown" : `$${cost.toFixed(4)}`;

/** Tokens and money spent. */
export class Meter {
  #input = 0;
  #output = 0;
  #requests = 0;
  #estimated = false;
  #turnCost: Cost = 0;
  #sessionCost: Cost = 0;

  get sessionCost(): Cost {
    return this.#sessionCost;
  }

  startTurn(): void {
    this.#turnCost = 0;
  }

  count(usage: Usage): void {
    this.#input += usage.input;
    this.#output += usage.output;
    this.#requests++;
    this.#estimated ||= usage.estimated === true;
    this.#turnCost = add(this.#turnCost, usage.cost);
    this.#sessionCost = add(this.#sessionCost, usage.cost);
  }

  describeUsage(): string {
    const mark = this.#estimated ? " (estimated)" : "";
    return `${this.#input} in, ${this.#output} out, ${this.#requests} requests${mark}\n`;
  }

  describeCost(): string {
    return `costLast=${dollars(this.#turnCost)}\ncostSession=${dollars(this.#sessionCost)}\n`;
  }
}
