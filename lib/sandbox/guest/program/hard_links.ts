import { attempt } from "../../../base/errors.ts";

/** Replaces each file that has other names by a copy of it. Returns how many it could not. */
export function separateFiles(paths: readonly string[]): number {
  return paths.filter((path) => {
    const info = attempt(() => Deno.lstatSync(path));
    if (!info?.isFile || info.nlink === 1) return false;
    const draft = `${path}.ollie-copy`;
    try {
      attempt(() => Deno.removeSync(draft));
      Deno.copyFileSync(path, draft);
      Deno.utimeSync(draft, info.atime!, info.mtime!);
      Deno.renameSync(draft, path);
      return false;
    } catch {
      attempt(() => Deno.removeSync(draft));
      return true;
    }
  }).length;
}
