import { UserError } from "../../lib/base/errors.ts";

/** Each limit has the name of the `cfg` key that raises it. */
export const LIMITS = ["maxTokens", "maxSteps", "maxCost"] as const;
export type Limit = typeof LIMITS[number];

export class LimitReached extends UserError {
  constructor(readonly limit: Limit, message: string) {
    super(message);
  }
}
