export interface MountEntry {
  readonly device: string;
  /** The folder of its file system that shows at `point`. */
  readonly root: string;
  readonly point: string;
  readonly writable: boolean;
  readonly type: string;
  readonly source: string;
  /** The file system's own. */
  readonly options: readonly string[];
}

const unescaped = (field: string): string =>
  field.replace(/\\([0-7]{3})/g, (_, octal) => String.fromCharCode(parseInt(octal, 8)));

export const ownMountinfo = (): string => Deno.readTextFileSync("/proc/self/mountinfo");

/** The rows of a /proc/PID/mountinfo. A later mount on one point covers an earlier. */
export function parseMountinfo(mountinfo: string): MountEntry[] {
  // Split by hand: the kernel leaves a carriage return or a Unicode space in a name as it is.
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
