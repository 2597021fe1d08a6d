import { writeAllSync } from "../../base/bytes.ts";

const NOTES = {
  ignored: "skipped as ignored: NAMES; to search one, give it as path",
  binary: "skipped as binary: NAMES; to search one, give it as path",
  link: "links not followed: NAMES; to search one, give it as path",
  unreadable: "could not be read: NAMES; ls -ld in bash may show why",
};
export type SkipCause = keyof typeof NOTES;

const MAX_NAMED = 8;

/** Quotes a path that would otherwise break its line. */
export const shownPath = (path: string): string =>
  /\p{Cc}/u.test(path) ? JSON.stringify(path) : path;

const depthOf = (path: string): number => path.split(/\/(?!$)/).length;

function listOf(paths: ReadonlySet<string>): string {
  const named = [...paths].map((path) => ({ path, depth: depthOf(path) }))
    .sort((a, b) => a.depth - b.depth).slice(0, MAX_NAMED).map(({ path }) => shownPath(path));
  const more = paths.size - named.length;
  return named.join(", ") + (more > 0 ? ` and ${more} more` : "");
}

/** A search's output: its results, and then a note for each kind of file that it left out. */
export class Report {
  readonly #skipped = new Map<string, Set<string>>();
  #found = false;

  /** Prints at once, so that a search that times out still gives what it found. */
  print(lines: readonly string[]): void {
    if (lines.length === 0) return;
    this.#found = true;
    writeAllSync(Deno.stdout, `${lines.join("\n")}\n`);
  }

  skip(cause: SkipCause, path: string): void {
    this.#skipped.set(cause, (this.#skipped.get(cause) ?? new Set<string>()).add(path));
  }

  finish(): void {
    const notes = Object.entries(NOTES).flatMap(([cause, note]) => {
      const paths = this.#skipped.get(cause);
      return paths ? [`[${note.replace("NAMES", () => listOf(paths))}]`] : [];
    });
    writeAllSync(Deno.stdout, [...this.#found ? [] : ["(no matches)"], ...notes].join("\n"));
  }
}
