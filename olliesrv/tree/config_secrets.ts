import { createHmac, randomBytes } from "node:crypto";
import { UserError } from "../../lib/base/errors.ts";

const STRING = String.raw`"(?:[^"\\\n]|\\.)*"`;
const PAIR = new RegExp(String.raw`(${STRING})(\s*:\s*)(${STRING})|${STRING}`, "g");
const TABLE = new RegExp(String.raw`"(?:headers|env|set)"\s*:\s*\{(?:${STRING}|[^{}])*`, "gi");
const SECRET_KEY = /(key|token|secret|password|authorization)"$/i;
/** Names a variable, and so holds no secret itself. */
const REFERENCE = /^"(\w+ )?\$\{\w+\}"$/;
const STAND_IN = /"<hidden:[0-9a-f]{16}>"/g;

/**
 * Swaps the secrets in an agent file for stand-ins, and back. It works on the text, so that layout
 * and broken JSON survive. A stand-in holds in any file, since editors save under another name.
 */
export class Secrets {
  readonly #key = randomBytes(32);
  readonly #values = new Map<string, string>();

  hide(text: string): string {
    const hidePairs = (part: string, all: boolean) =>
      part.replace(PAIR, (whole, key?: string, colon?: string, value?: string) => {
        const secret = key && value && (all || SECRET_KEY.test(key));
        return secret ? `${key}${colon}${this.#standIn(value)}` : whole;
      });
    return hidePairs(text.replace(TABLE, (table) => hidePairs(table, true)), false);
  }

  restore(text: string): string {
    return text.replace(STAND_IN, (standIn) => {
      const value = this.#values.get(standIn);
      if (value !== undefined) return value;
      throw new UserError(
        `${standIn} is from before the service restarted; read the file again, or write the value`,
      );
    });
  }

  #standIn(value: string): string {
    if (value === '""' || REFERENCE.test(value) || this.#values.has(value)) return value;
    const standIn = `"<hidden:${
      createHmac("sha256", this.#key).update(value).digest("hex").slice(0, 16)
    }>"`;
    this.#values.set(standIn, value);
    return standIn;
  }
}
