import { Buffer } from "node:buffer";
import type { CallToolResult } from "@modelcontextprotocol/client";
import { decode, headOf, RESULT_BUDGET, withNotes } from "../../../lib/tools/clip.ts";
import { imageType } from "../../../lib/tools/read_image.ts";
import type { Image, ToolResult } from "../../../lib/tools/tool.ts";

const MOST_IMAGES = 4;
const LONGEST_IMAGE = 5_000_000;

/** An image that a provider refuses would fail every later request too, so its label is not trusted. */
function imageOf(base64: string): Image | undefined {
  if (base64.length > LONGEST_IMAGE) return undefined;
  const bytes = Buffer.from(base64, "base64");
  const mediaType = imageType(bytes);
  return mediaType ? { mediaType, data: bytes.toString("base64") } : undefined;
}

function clipped(text: string): string {
  const bytes = Buffer.from(text);
  const head = headOf(bytes, RESULT_BUDGET);
  if (head.length === bytes.length) return text;
  return withNotes(decode(head), [
    `${bytes.length - head.length} of ${bytes.length} bytes cut; ask for less`,
  ]);
}

/** A server's answer as a tool's result. What the model cannot take is named in its place. */
export function resultOf(answer: CallToolResult, redact: (text: string) => string): ToolResult {
  const images: Image[] = [];
  const parts = answer.content.map((part) => {
    if (part.type === "text") return part.text;
    if (part.type === "resource_link") return `[resource ${part.name}: ${part.uri}]`;
    if (part.type === "audio") return "[audio left out]";
    if (part.type === "resource") {
      const { resource } = part;
      return "text" in resource
        ? `[resource ${resource.uri}]\n${resource.text}`
        : `[binary resource ${resource.uri} left out]`;
    }
    const image = images.length < MOST_IMAGES ? imageOf(part.data) : undefined;
    if (!image) {
      return `[image left out: a result takes ${MOST_IMAGES} PNG, JPEG, GIF or WebP images of up to 3.75 MB]`;
    }
    return `[image ${images.push(image)}]`;
  });
  if (
    answer.structuredContent !== undefined && !answer.content.some(({ type }) => type === "text")
  ) {
    parts.push(JSON.stringify(answer.structuredContent));
  }
  return {
    text: clipped(redact(parts.join("\n"))) || "(no output)",
    isError: answer.isError === true,
    ...(images.length > 0 && { images }),
  };
}
