/** Where olliesrv's tree is mounted. Asks only the kernel's table, since a mount may not answer. */

export const TREE_SUBTYPE = "ollie";

export interface TreeMount {
  readonly path: string;
  readonly source: string;
}

/** The source by which a mount names the service, on this machine, that it shows. */
export const sourceFor = (servicePid: number | undefined): string =>
  `olliesrv:${servicePid ?? "remote"}`;

const unescaped = (field: string): string =>
  field.replace(/\\([0-7]{3})/g, (_, octal) => String.fromCharCode(parseInt(octal, 8)));

/** This user's mounts. The kernel keeps a user out of the others. */
export function treeMounts(): TreeMount[] {
  if (Deno.build.os !== "linux") return [];
  return Deno.readTextFileSync("/proc/self/mounts").split("\n").flatMap((line) => {
    const [source = "", path = "", type, options = ""] = line.split(" ");
    const own = type === `fuse.${TREE_SUBTYPE}` &&
      options.split(",").includes(`user_id=${Deno.uid()}`);
    return own ? [{ path: unescaped(path), source }] : [];
  });
}

export const isTreeMount = (folder: string): boolean =>
  treeMounts().some(({ path }) => path === folder);
