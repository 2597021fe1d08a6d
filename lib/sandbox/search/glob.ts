import { ANY_RUN, matchesName, type PathPattern } from "../../host/git/wildcards.ts";
import { readingsOf } from "./glob_pattern.ts";
import { type Report, shownPath } from "./report.ts";
import { type Visitor, walk } from "./walk.ts";

/** What is left of a pattern after one name. `named` is true if the pattern spelled that name out. */
interface Step {
  readonly rest: PathPattern;
  readonly named: boolean;
}

/** Equal remainders are one object, so that a set of them stays small however many `**` there are. */
const remainders = new WeakMap<PathPattern, PathPattern>();

function restOf(pattern: PathPattern): PathPattern {
  if (!remainders.has(pattern)) remainders.set(pattern, pattern.slice(1));
  return remainders.get(pattern)!;
}

function stepsFor(pattern: PathPattern, name: string): Step[] {
  const [first] = pattern;
  if (first === ANY_RUN) {
    return [{ rest: pattern, named: false }, ...stepsFor(restOf(pattern), name)];
  }
  if (first === undefined || !matchesName(first, name)) return [];
  return [{ rest: restOf(pattern), named: typeof first === "string" }];
}

/** Lists the files that match. What the pattern spells out is found even if ignored or linked. */
export function glob(pattern: string, folder: string, report: Report): void {
  const found = new Set<string>();
  const visitorFor = (patterns: PathPattern[]): Visitor => (entry) => {
    const isFolder = entry.type === "folder";
    const steps = patterns.flatMap((each) => stepsFor(each, entry.name))
      .filter(({ rest }) => isFolder ? rest.length > 0 : rest.length === 0);
    const isGit = entry.name === ".git";
    const cause = entry.isIgnored ? "ignored" : entry.isLink && isFolder ? "link" : undefined;
    const taken = cause || isGit ? steps.filter(({ named }) => named) : steps;
    const mayMiss = isFolder ? taken.length < steps.length : steps.length > 0 && taken.length === 0;
    if (cause && mayMiss && !isGit) report.skip(cause, entry.path);
    if (taken.length === 0) return undefined;
    if (!isFolder) return void found.add(entry.path);
    const visitor = visitorFor([...new Set(taken.map(({ rest }) => rest))]);
    return { visitor, named: taken.some(({ named }) => named) };
  };

  const starts = [...Map.groupBy(readingsOf(pattern, folder), ({ start }) => start)];
  const present = starts.filter(([start]) => !isAbsent(start));
  // With no folder to start in, the first one's walk fails and says why.
  for (const [start, readings] of present.length > 0 ? present : starts) {
    walk(start, visitorFor(readings.map((reading) => reading.pattern)), report);
  }
  report.print([...found].sort().map(shownPath));
}

function isAbsent(folder: string): boolean {
  try {
    return !Deno.statSync(folder || ".").isDirectory;
  } catch (error) {
    return error instanceof Deno.errors.NotFound || error instanceof Deno.errors.NotADirectory;
  }
}
