/** Puts the user's settings, and links to what is granted, in the private home. Best effort. */
import { attempt } from "../../../base/errors.ts";
import type { Seed } from "../../grants/spec.ts";
import { readSlice, writeWhole } from "./files.ts";

const MAX_BYTES = 1024 * 1024;

function plantLink(path: string, target: string): void {
  if (attempt(() => Deno.readLinkSync(path)) === target) return;
  const present = attempt(() => Deno.lstatSync(path));
  // A folder that is not empty refuses to go.
  if (present && (!present.isFile || present.size === 0)) Deno.removeSync(path);
  Deno.mkdirSync(path.slice(0, path.lastIndexOf("/")), { recursive: true });
  Deno.symlinkSync(target, path);
}

function plantFile(path: string, text: string, mark = ""): void {
  // A link may lead to a granted file of the user's.
  if (attempt(() => Deno.lstatSync(path))?.isSymlink) return;
  const present = attempt(() => new TextDecoder().decode(readSlice(path, 0, MAX_BYTES).data));
  if (present === text || (present && !present.startsWith(mark))) return;
  writeWhole(path, new TextEncoder().encode(text));
}

export function plantSeeds(seeds: readonly Seed[]): void {
  for (const seed of seeds) {
    attempt(() =>
      "link" in seed ? plantLink(seed.path, seed.link) : plantFile(seed.path, seed.text, seed.mark)
    );
  }
}
