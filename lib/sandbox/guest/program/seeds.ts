/** Puts the user's settings, and links to what is granted, in the private home. Best effort. */
import { toBytes, toText } from "../../../base/bytes.ts";
import { attempt } from "../../../base/errors.ts";
import type { Seed } from "../../grants/spec.ts";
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
  // A link may lead to a granted file of the user's.
  if (attempt(() => Deno.lstatSync(path))?.isSymlink) return;
  const present = textOf(path);
  if (copy ? present && textOf(copy) === text : present === text) return;
  for (const file of copy ? [path, copy] : [path]) writeWhole(file, toBytes(text));
}

export function plantSeeds(seeds: readonly Seed[]): void {
  for (const seed of seeds) {
    attempt(() =>
      "link" in seed ? plantLink(seed.path, seed.link) : plantFile(seed.path, seed.text, seed.copy)
    );
  }
}
