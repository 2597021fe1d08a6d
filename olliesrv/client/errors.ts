import { messageOf } from "../../lib/base/errors.ts";

/** An error's message, without the errno's words that the tree puts first for a mount. */
export function plainMessage(error: unknown): string {
  return messageOf(error).replace(/^(Invalid argument|i\/o error): /, "");
}
