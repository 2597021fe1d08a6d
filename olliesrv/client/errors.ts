import { messageOf } from "../../lib/base/errors.ts";

/** An error's message without the errno text, which the service prepends for mounts. */
export function plainMessage(error: unknown): string {
  return messageOf(error).replace(/^(Invalid argument|i\/o error): /, "");
}
