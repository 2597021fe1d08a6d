/** Converts between bytes and strings that hold one byte in each character. */

export const textOf = (bytes: Uint8Array): string =>
  String.fromCharCode.apply(null, bytes as unknown as number[]);

export function bytesOf(text: string): Uint8Array<ArrayBuffer> {
  const bytes = new Uint8Array(new ArrayBuffer(text.length));
  for (let index = 0; index < text.length; index++) bytes[index] = text.charCodeAt(index);
  return bytes;
}

/** The UTF-8 bytes of a path from the plan. */
export const encodePath = (path: string): string => textOf(new TextEncoder().encode(path));
