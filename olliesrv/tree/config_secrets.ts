import { createHmac, randomBytes } from "node:crypto";
import { UserError } from "../../lib/base/errors.ts";

const STRING = String.raw`"(?:[^"\\\n]|\\.)*"`;
const PAIR = new RegExp(String.raw`(${STRING})(\s*:\s*)(${STRING})|${STRING}`, "g");
const TABLE = new RegExp(String.raw`"(?:headers|env|set)"\s*:\s*\{(?:${STRING}|[^{}])*`, "gi");
const SECRET_KEY = /(key|token|secret|password|authorization)"$/i;
/** A value that only refers to a variable, and so is not a secret. */
const REFERENCE = /^"(\w+ )?\$\{\w+\}"$/;
const PLACEHOLDER = /"<hidden:[0-9a-f]{16}>"/g;

/**
 * Swaps an agent file's secrets for placeholders, and back. It works on text, so that layout and
 * broken JSON survive. A placeholder is valid in any file, since editors save under another name.
 */
export class Secrets {
  readonly #key = randomBytes(32);
  readonly #values = new Map<string, string>();

  hide(text: string): string {
    const hidePairs = (part: string, all: boolean) =>
      part.replace(PAIR, (whole, key?: string, colon?: string, value?: string) => {
        const secret = key && value && (all || SECRET_KEY.test(key));
        return secret ? `${key}${colon}${this.#placeholder(value)}` : whole;
      });
    return hidePairs(text.replace(TABLE, (table) => hidePairs(table, true)), false);
  }

  restore(text: string): string {
    return text.replace(PLACEHOLDER, (found) => {
      const value = this.#values.get(found);
      if (value !== undefined) return value;
      throw new UserError(
        `${found} is from before the service restarted; read the file again, or write the value`,
      );
    });
  }

  #placeholder(value: string): string {
    if (value === '""' || REFERENCE.test(value) || this.#values.has(value)) return value;
    const placeholder = `"<hidden:${
      createHmac("sha256", this.#key).update(value).digest("hex").slice(0, 16)
    }>"`;
    this.#values.set(placeholder, value);
    return placeholder;
  }
}
