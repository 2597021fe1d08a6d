import { messageOf } from "../../../lib/base/errors.ts";
import { isRecord } from "../../../lib/tools/arguments.ts";
import type { Message, ToolCall } from "./model.ts";

/** A call as a model sent it. Any part may be empty or malformed. */
export interface RawCall {
  id: string;
  name: string;
  arguments: string;
}

/** True for a call id that every provider accepts. */
export const isPlainId = (id: string): boolean => /^[\w-]{1,40}$/.test(id);

/** Arguments come as JSON text, as an object, or not at all. */
export function argumentText(sent: unknown): string {
  return typeof sent === "string" ? sent : JSON.stringify(sent ?? undefined) ?? "";
}

function checkArguments(text: string, cutOff: boolean): Pick<ToolCall, "arguments" | "invalid"> {
  const refuse = (why: string) => ({ arguments: "{}", invalid: `Nothing was run: ${why}` });
  const cut = "the reply hit the token limit inside this call. Send it again in smaller parts.";
  if (text.trim() === "") return cutOff ? refuse(cut) : { arguments: "{}" };
  try {
    const value: unknown = JSON.parse(text);
    if (isRecord(value)) return { arguments: text };
    if (value === null) return { arguments: "{}" };
    // Some models encode the object twice.
    if (typeof value === "string") return checkArguments(value, cutOff);
    return refuse("the arguments must be one JSON object.");
  } catch (error) {
    return refuse(cutOff ? cut : `the arguments are not valid JSON (${messageOf(error)}).`);
  }
}

/** Gives each call an id that is unique in the conversation, and arguments that can be replayed. */
export function normalizeCalls(
  calls: readonly RawCall[],
  earlier: readonly Message[],
  cutOff: boolean,
): ToolCall[] {
  const taken = new Set(
    earlier.flatMap((message) => message.role === "assistant" ? message.calls : [])
      .map(({ id }) => id),
  );
  return calls.map((call, index) => {
    const id = isPlainId(call.id) && !taken.has(call.id)
      ? call.id
      : `call_${crypto.randomUUID().replaceAll("-", "").slice(0, 24)}`;
    taken.add(id);
    const last = index === calls.length - 1;
    return { id, name: call.name || "unnamed", ...checkArguments(call.arguments, cutOff && last) };
  });
}
