import { writeAllSync } from "../base/bytes.ts";
import { inert } from "../base/terminal_text.ts";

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
