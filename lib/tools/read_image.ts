import { Buffer } from "node:buffer";
import { failure, success } from "./define_tool.ts";
import type { ToolContext, ToolResult } from "./tool.ts";

/** In base64, an image this large stays under the 5 MB limit of hosted models. */
const MAX_IMAGE_BYTES = 3 * 1024 * 1024;
const SLICE_BYTES = 512 * 1024;

/** Magic numbers, in hex, of the formats that every provider accepts. */
const SIGNATURES: readonly (readonly [string, RegExp])[] = [
  ["image/png", /^89504e470d0a1a0a/],
  ["image/jpeg", /^ffd8ff/],
  ["image/gif", /^474946383[79]61/],
  ["image/webp", /^52494646.{8}57454250/],
];

/** The media type of the image that begins with `data`, if it is one. */
export function imageType(data: Uint8Array): string | undefined {
  const start = Buffer.from(data.subarray(0, 12)).toString("hex");
  return SIGNATURES.find(([, signature]) => signature.test(start))?.[0];
}

/** Reads the image whose first bytes are `data`. Returns undefined if the file is not an image. */
export async function readImage(
  path: string,
  { data, size }: { data: Uint8Array; size: number },
  { sandbox, signal }: ToolContext,
): Promise<ToolResult | undefined> {
  const mediaType = imageType(data);
  // Text may begin with "GIF89a" too, but holds no zero byte.
  if (!mediaType || !data.includes(0)) return undefined;
  if (size > MAX_IMAGE_BYTES) {
    return failure(`${path} is an image of ${size} bytes, over 3 MiB; read a smaller copy of it.`);
  }
  const slices = [data];
  for (let offset = data.length; offset < size;) {
    const slice = await sandbox.readFile(path, offset, SLICE_BYTES, signal);
    if (slice.size !== size || slice.data.length === 0) {
      return failure(`${path} changed while it was read; read it again.`);
    }
    slices.push(slice.data);
    offset += slice.data.length;
  }
  const images = [{ mediaType, data: Buffer.concat(slices).toString("base64") }];
  return { ...success(`${path} is an image (${mediaType}, ${size} bytes).`), images };
}
