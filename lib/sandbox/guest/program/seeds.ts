/** Puts the user's settings, and links to what is granted, in the private home. Best effort. */
import { toBytes, toText } from "../../../base/bytes.ts";
import { attempt } from "../../../base/errors.ts";
import type { BorrowedFiles, Seed } from "../../grants/spec.ts";
import { readSlice, writeWhole } from "./files.ts";

const MAX_BYTES = 1024 * 1024;

const textOf = (path: string): string | undefined =>
  attempt(() => toText(readSlice(path, 0, MAX_BYTES).data));

function plantLink(path: string, target: string): void {
  if (attempt(() => Deno.readLinkSync(path)) === target) return;
  // A folder that is not empty refuses to go, and holds a tool's work.
  attempt(() => Deno.removeSync(path));
  Deno.mkdirSync(path.slice(0, path.lastIndexOf("/")), { recursive: true });
  Deno.symlinkSync(target, path);
}

function plantFile(path: string, text: string, copy: string | undefined): void {
  const link = attempt(() => Deno.readLinkSync(path));
  // A link may lead to a granted file of the user's. Another sandbox's copy is of no use here.
  if (link && !/\/sandboxes\/\w+\/credentials\//.test(link)) return;
  if (link) Deno.removeSync(path);
  const present = textOf(path);
  if (copy ? present && textOf(copy) === text : present === text) return;
  for (const file of copy ? [path, copy] : [path]) writeWhole(file, toBytes(text));
}

function borrow(source: string, path: string, as: BorrowedFiles["as"]): void {
  const changedAt = (file: string): number => Number(attempt(() => Deno.statSync(file).mtime) ?? 0);
  if (changedAt(source) <= changedAt(path)) return;
  if (as === "links") return plantLink(path, source);
  Deno.mkdirSync(path.slice(0, path.lastIndexOf("/")), { recursive: true });
  // Another sandbox with this home must never find half a file.
  const draft = `${path}.${crypto.randomUUID()}`;
  Deno.copyFileSync(source, draft);
  Deno.renameSync(draft, path);
}

export function plantSeeds(seeds: readonly Seed[]): void {
  for (const seed of seeds) {
    if ("link" in seed) attempt(() => plantLink(seed.path, seed.link));
    else if ("text" in seed) attempt(() => plantFile(seed.path, seed.text, seed.copy));
    else {
      for (const file of seed.files) {
        attempt(() => borrow(`${seed.from}/${file}`, `${seed.path}/${file}`, seed.as));
      }
    }
  }
}
