import { inert } from "../base/terminal_text.ts";

const encoder = new TextEncoder();

export function writeAllSync(
  sink: { writeSync(data: Uint8Array): number },
  data: Uint8Array | string,
): void {
  const bytes = typeof data === "string" ? encoder.encode(data) : data;
  for (let done = 0; done < bytes.length;) done += sink.writeSync(bytes.subarray(done));
}

/** A line of results, on stdout. */
export function print(line: string): void {
  writeAllSync(Deno.stdout, `${line}\n`);
}

/** A line of progress or warning, on stderr. It may quote anybody's text. */
export function warn(line: string): void {
  try {
    writeAllSync(Deno.stderr, `${inert(line)}\n`);
  } catch {
    // A closed stderr must not end a service.
  }
}
