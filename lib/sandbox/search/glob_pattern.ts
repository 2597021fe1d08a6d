import { UserError } from "../../base/errors.ts";
import { parseWildcards, type PathPattern } from "../../host/git/wildcards.ts";
import { prefixOf } from "./walk.ts";

const MAX_READINGS = 4096;

/** One way to read a glob: a folder to start in, and what the paths below it must be. */
export interface Reading {
  readonly start: string;
  readonly pattern: PathPattern;
}

/** Expands the first `{a,b}` to close. Braces with no comma, or with no partner, are plain text. */
function expandOnce(glob: string): string[] | undefined {
  const open: number[][] = [];
  for (const { 0: mark, index } of glob.matchAll(/\\.|[{,}]/gs)) {
    if (mark === "{") open.push([index]);
    if (mark === ",") open.at(-1)?.push(index);
    const cuts = mark === "}" ? open.pop() : undefined;
    if (!cuts || cuts.length < 2) continue;
    return cuts.map((cut, nth) =>
      glob.slice(0, cuts[0]) + glob.slice(cut + 1, cuts[nth + 1] ?? index) + glob.slice(index + 1)
    );
  }
}

/** Expands the first `**` that is part of a name, as in `src/**.c`: it may span folders or not. */
function spanOnce(glob: string): string[] | undefined {
  const inName = /(?<=[^/*\\])\*{2,}|(?<![\\*])\*{2,}(?=[^/*])/;
  return inName.test(glob) ? ["*", "*/**/*"].map((run) => glob.replace(inName, run)) : undefined;
}

/** Reads the brackets of each name both as a set and as text, as in `app/[id]`. */
function bracketReadings(glob: string): string[] {
  const asText = (name: string) => name.replace(/\\.|\[/gs, (mark) => mark === "[" ? "\\[" : mark);
  return glob.split("/").map((name) => [...new Set([name, asText(name)])]).reduce((heads, names) =>
    bounded(heads.flatMap((head) => names.map((name) => `${head}/${name}`)))
  );
}

function bounded(globs: string[]): string[] {
  if (globs.length <= MAX_READINGS) return globs;
  throw new UserError(`the pattern has over ${MAX_READINGS} alternatives; split it into several`);
}

function expandFully(globs: string[], step: (glob: string) => string[] | undefined): string[] {
  const finished: string[] = [];
  for (let pending = new Set(globs); pending.size > 0;) {
    const next = [...pending].flatMap((glob) => step(glob) ?? (finished.push(glob), []));
    pending = new Set(bounded(next));
  }
  return bounded(finished);
}

/** Starts at the pattern's leading literal folders, so that only they are read. */
function readingOf(glob: string, folder: string): Reading[] {
  const lead = /^[^*?[\\]*\//.exec(glob)?.[0] ?? "";
  const rest = prefixOf(glob.slice(lead.length) + (glob.endsWith("/") ? "**" : "")).slice(0, -1);
  const pattern = parseWildcards(rest);
  if (pattern?.includes("..")) throw new UserError("put .. before the first wildcard, or in path");
  const start = prefixOf(lead.startsWith("/") ? lead : `${folder}/${lead}`);
  return pattern ? [{ start, pattern }] : [];
}

/** Every reading of `glob`. Brackets and braces are also read as text, since names may hold them. */
export function readingsOf(glob: string, folder: string): Reading[] {
  const placed = [...new Set([...expandFully([glob], expandOnce), glob])]
    .map((each) => each.includes("/") ? each : `**/${each}`);
  const readings = bounded(expandFully(placed, spanOnce).flatMap(bracketReadings))
    .flatMap((each) => readingOf(each, folder));
  if (readings.length === 0) throw new UserError("the pattern ends with a backslash; double it");
  return readings;
}
