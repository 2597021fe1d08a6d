export interface MountEntry {
  readonly device: string;
  /** The folder of the file system that is mounted at `point`. */
  readonly root: string;
  readonly point: string;
  readonly writable: boolean;
  readonly type: string;
  readonly source: string;
  /** The superblock's options, as opposed to those of this mount. */
  readonly options: readonly string[];
}

const unescaped = (field: string): string =>
  field.replace(/\\([0-7]{3})/g, (_, octal) => String.fromCharCode(parseInt(octal, 8)));

export const ownMountinfo = (): string => Deno.readTextFileSync("/proc/self/mountinfo");

/** Parses /proc/PID/mountinfo. A later mount on the same point covers an earlier one. */
export function parseMountinfo(mountinfo: string): MountEntry[] {
  // Split only at \n and space: the kernel does not escape \r or Unicode spaces in a name.
  return mountinfo.split("\n").filter(Boolean).map((row) => {
    const fields = row.split(" ");
    const [, , device = "", root = "", point = "", flags = ""] = fields;
    const [type = "", source = "", ...options] = fields.slice(fields.indexOf("-", 6) + 1);
    return {
      device,
      root: unescaped(root),
      point: unescaped(point),
      writable: flags.startsWith("rw"),
      type,
      source: unescaped(source),
      options: options.join(" ").split(","),
    };
  });
}
