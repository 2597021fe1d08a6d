import { Failure, kindOf } from "./errors.ts";
import { boundImages, imagesOf, withoutImages } from "../images.ts";
import type { Message, ModelRequest } from "../model.ts";
import type { Adapter } from "./retry.ts";

/** The model that last refused an image or a reply's opaque data. Forgotten with the conversation. */
const refusedBy = new WeakMap<object, string>();

const ABOUT_IMAGES = /image|vision|multimodal|mmproj/i;
const ABOUT_OPAQUE = /signature|thinking.{0,40}block|encrypted.content|reasoning.{0,20}item/i;

const opaqueOf = (message: Message) => message.role === "assistant" ? message.opaque : undefined;

/** The parts of `request` that may have caused `error`, and that it can do without. */
function suspects(error: unknown, request: ModelRequest): object[] {
  if (!(error instanceof Failure)) return [];
  const { message, facts: { status = 0 } } = error;
  const images = imagesOf(request);
  if (status === 413) return images;
  if (kindOf(error) !== "other" || status === 429) return [];
  const invalid = [400, 415, 422].includes(status);
  const opaque = request.messages.flatMap((message) => opaqueOf(message) ?? []);
  if (invalid && ABOUT_OPAQUE.test(message) && opaque.length > 0) return opaque;
  return invalid || ABOUT_IMAGES.test(message) ? images : [];
}

/**
 * An image or a signature that the server refuses stays in the conversation, and would fail every
 * later turn. So the request is sent again without it, and it is left out once that has helped.
 */
export function withFallbacks(adapter: Adapter, origin: string): Adapter {
  return async (whole, attempt) => {
    const dropped = new Set<object>();
    const isOut = (part?: object) =>
      part !== undefined && (dropped.has(part) || refusedBy.get(part) === origin);
    while (true) {
      const messages = whole.messages.map((message) =>
        isOut(opaqueOf(message)) ? { ...message, opaque: undefined } : message
      );
      const request = boundImages(
        withoutImages({ ...whole, messages }, "the model's server refused it", isOut),
      );
      try {
        const completion = await adapter(request, attempt);
        for (const part of dropped) refusedBy.set(part, origin);
        return completion;
      } catch (error) {
        const parts = suspects(error, request);
        if (parts.length === 0) throw error;
        for (const part of parts) dropped.add(part);
        const what = parts.some((part) => "mediaType" in part) ? "images" : "earlier reasoning";
        const reason = `the server refused the request, so its ${what} will be left out`;
        attempt.emit({ type: "retry", reason, delayMs: 0 });
      }
    }
  };
}
