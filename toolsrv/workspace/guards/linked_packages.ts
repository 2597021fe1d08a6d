import { isWithin } from "../../../lib/host/files/paths.ts";
import { NONE } from "../../../lib/policy/labels.ts";
import type { Sandbox } from "../../../lib/sandbox/contract/sandbox.ts";

const FILES_AT_ONCE = 200;
/** A package's own install script may link a few files, which is not worth a line. */
const WORTH_SAYING = 50;

/**
 * A write to a hard link would alter the user's package cache, and every project that shares it.
 * So the guest copies each of `files` before a tool runs. Returns what to tell the user.
 */
export async function separatePackages(
  sandbox: Sandbox,
  files: Set<string>,
): Promise<string | undefined> {
  if (files.size === 0 || sandbox.report.label === NONE) return undefined;
  const inside = (path: string): string => {
    const drive = sandbox.spec.deliveries.find(({ source }) => isWithin(path, source));
    return drive ? drive.target + path.slice(drive.source.length) : path;
  };
  const paths = [...files];
  let failed = 0;
  for (let at = 0; at < paths.length; at += FILES_AT_ONCE) {
    const batch = paths.slice(at, at + FILES_AT_ONCE);
    failed += await sandbox.files.separate(batch.map(inside));
    for (const path of batch) files.delete(path);
  }
  if (failed > 0) {
    return `${failed} files of installed packages are hard links that could not be copied, so a ` +
      "tool that changes one changes your package cache; free some disk space";
  }
  return paths.length < WORTH_SAYING ? undefined : `copied ${paths.length} hard-linked files of ` +
    "installed packages in place, so that no tool can change your package cache through them";
}
