import { UserError } from "../../../lib/base/errors.ts";
import type { Usage } from "./model.ts";
import { findSetting, type SettingSources } from "./settings.ts";

/** In US dollars for a million tokens. */
export interface Price {
  readonly input: number;
  readonly output: number;
  readonly cacheRead: number;
  readonly cacheWrite: number;
}

export const FREE: Price = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 };

/** The price of `model` in `OLLIE_PRICES`, from the highest-priority source that lists it. */
export function configuredPrice(model: string, sources: SettingSources): Price | undefined {
  let price: Price | undefined;
  for (const source of sources.toReversed()) {
    const setting = findSetting([source], "OLLIE_PRICES");
    for (const entry of setting?.value.split(",").filter((entry) => entry.trim()) ?? []) {
      const [, name = "", figures = ""] = /^(.+)=([^=]*)$/.exec(entry.trim()) ?? [];
      const rates = figures.split("/").map((rate) => /^\s*\d*\.?\d+\s*$/.test(rate) ? +rate : NaN);
      const [input = NaN, output = NaN, cacheRead = input, cacheWrite = input] = rates;
      if (rates.length > 4 || [input, output, cacheRead, cacheWrite].some(Number.isNaN)) {
        throw new UserError(
          `${setting?.label}: ${JSON.stringify(entry.trim())} is not MODEL=INPUT/OUTPUT, in ` +
            "dollars for a million tokens, such as my-model=3/15 or my-model=3/15/0.3/3.75",
        );
      }
      if (name.trim() === model) price = { input, output, cacheRead, cacheWrite };
    }
  }
  return price;
}

/** Adds the cost at `price`, unless the server reported a cost itself. */
export function withCost(usage: Usage, price: Price | undefined): Usage {
  if (usage.cost !== undefined || !price) return usage;
  const { input, output, cached = 0, cacheWritten = 0 } = usage;
  const millionths = Math.max(0, input - cached - cacheWritten) * price.input +
    cached * price.cacheRead + cacheWritten * price.cacheWrite + output * price.output;
  return { ...usage, cost: millionths / 1e6 };
}
