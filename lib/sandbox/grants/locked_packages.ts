/**
 * Cargo and npm know of only one cache, and must be able to write it. Where no overlay can join the
 * user's to a private one, the private one borrows the packages that the project's lock file names.
 */
import { Buffer } from "node:buffer";
import { join } from "node:path";
import { attempt } from "../../base/errors.ts";
import { entriesOf } from "../../host/files/probes.ts";
import { lstat } from "../../host/files/stat.ts";
import type { PackageCache } from "./caches.ts";
import type { Seed } from "./spec.ts";

const MAX_LOCK_BYTES = 32 * 1024 * 1024;
/** The names travel in the guest's first request, which is bounded. */
const MAX_FILES = 8000;

export function lockText(lockFile: string): string {
  const info = lstat(lockFile);
  const isReadable = info?.type === "file" && info.size <= MAX_LOCK_BYTES;
  return isReadable && attempt(() => Deno.readTextFileSync(lockFile)) || "";
}

const bounded = (files: string[]): string[] => [...new Set(files)].slice(0, MAX_FILES);

/** `index` holds the cache's entries that npm gets. npm replaces a link whose file is gone. */
export function npmPackages(
  workspace: string,
  { source, target }: PackageCache,
  index: string,
): Seed {
  const hashes = (lockText(join(workspace, "package-lock.json")) + index)
    .matchAll(/"integrity": *"(sha\d+)-([\w+/=]+)/g);
  const files = Array.from(hashes, ([, algorithm, hash]) => {
    const hex = Buffer.from(hash!, "base64").toString("hex");
    return `${algorithm}/${hex.slice(0, 2)}/${hex.slice(2, 4)}/${hex.slice(4)}`;
  });
  return { path: target, from: source, files: bounded(files), as: "links" };
}

function indexFile(name: string): string {
  const folder = name.length > 3
    ? `${name.slice(0, 2)}/${name.slice(2, 4)}`
    : name.length === 3
    ? `3/${name[0]}`
    : name.length;
  return `${folder}/${name}`.toLowerCase();
}

export function cargoPackages(workspace: string, { source, target }: PackageCache): Seed {
  const crates = [
    ...lockText(join(workspace, "Cargo.lock")).matchAll(
      /^name = "([\w-]+)"\r?\nversion = "([\w.+-]+)"\r?\nsource = "(?:registry|sparse)\+/gm,
    ),
  ];
  const registries = crates.length > 0 ? entriesOf(join(source, "index")) : [];
  const files = registries.flatMap(({ name: registry }) => [
    `index/${registry}/config.json`,
    ...crates.flatMap(([, name, version]) => [
      `index/${registry}/.cache/${indexFile(name!)}`,
      `cache/${registry}/${name}-${version}.crate`,
    ]),
  ]).filter((file) => lstat(join(source, file)));
  return { path: target, from: source, files: bounded(files), as: "copies" };
}
