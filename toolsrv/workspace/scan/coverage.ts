import { pathIn } from "../store/tree.ts";
import type { IgnoreRules } from "./ignore_rules.ts";
import type { Visit } from "./walk.ts";

/** A large file, or with the name "" all the other files of a folder. */
interface Part {
  readonly visit: Visit;
  readonly name: string;
  readonly size: number;
  isIgnored?: boolean;
}

/**
 * Marks what does not fit into `budget` as dropped. What git does not ignore comes first, and the
 * small before the large, so that one data set cannot crowd out the source.
 */
export async function fitBudget(
  visits: readonly Visit[],
  budget: number,
  rules: IgnoreRules,
): Promise<void> {
  const parts = visits.flatMap((visit): Part[] => {
    if (!visit.summary || visit.isSparse) return [];
    const { bytes, large } = visit.summary;
    return [["", bytes] as const, ...large].map(([name, size]) => ({ visit, name, size }));
  });
  if (parts.reduce((sum, { size }) => sum + size, 0) <= budget) return;
  for (const part of parts) {
    const path = part.name ? pathIn(part.visit.path, part.name) : part.visit.path;
    part.isIgnored = path !== "" && await rules.isIgnored(path, !part.name);
  }
  parts.sort((a, b) => Number(a.isIgnored) - Number(b.isIgnored) || a.size - b.size);
  for (const { visit, name, size } of parts) {
    if (size <= budget) budget -= size;
    else (visit.dropped ??= []).push(name);
  }
}
