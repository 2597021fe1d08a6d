import { writeAllSync } from "../base/bytes.ts";
import { inert } from "../base/terminal_text.ts";

/** Prints a line of results to stdout. */
export function print(line: string): void {
  writeAllSync(Deno.stdout, `${line}\n`);
}

/** Prints progress or a warning to stderr. Control characters are escaped, so any text is safe. */
export function warn(line: string): void {
  try {
    writeAllSync(Deno.stderr, `${inert(line)}\n`);
  } catch {
    // A closed stderr must not end a service.
  }
}
