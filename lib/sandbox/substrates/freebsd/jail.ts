/** Creates and removes one jail. Each step is recorded first, so it can be undone after a crash. */
import { dirname, join } from "node:path";
import { attempt } from "../../../base/errors.ts";
import { exists, smallText } from "../../../host/files/probes.ts";
import { lstat } from "../../../host/files/stat.ts";
import { outputOf } from "../bsd/launching.ts";
import { type Layout, tempOf } from "../bsd/layout.ts";
import { jailCommand, mountCommand, type PathKind, planMounts, pointOf } from "./mount_plan.ts";

export interface JailHost {
  /** Holds the jails' roots. Never removed recursively, which could cross a stuck mount. */
  readonly roots: string;
  run(argv: readonly string[]): Promise<unknown>;
}

export const THIS_HOST: JailHost = { roots: "/var/run/ollie-jails", run: outputOf };

interface JailRecord {
  readonly version: 1;
  readonly name: string;
  readonly points: string[];
}

const recordPath = (stateFolder: string): string => join(stateFolder, "jail.json");

function kindOf(path: string): PathKind | undefined {
  const info = attempt(() => Deno.lstatSync(path));
  return info && (info.isDirectory ? "folder" : "file");
}

function versionOf(path: string): string {
  const info = lstat(path);
  return `${info?.size} ${info?.mode} ${info?.modifiedAt}`;
}

/** Keeps the file's times, which make and git compare. */
function copyFile(original: string, path: string): void {
  const { atime, mtime } = Deno.statSync(original);
  Deno.copyFileSync(original, path);
  Deno.utimeSync(path, atime!, mtime!);
}

export interface Jail {
  /** The command prefix that runs inside the jail. */
  readonly prefix: readonly string[];
  /** Describes a protected file that has changed since the jail got its copy, if any. */
  staleCopy(): string | undefined;
}

/** A failure leaves no mount and no jail behind. */
export async function createJail(
  host: JailHost,
  layout: Layout,
  networked: boolean,
): Promise<Jail> {
  Deno.mkdirSync(tempOf(layout), { mode: 0o700 });
  const { blanks, links, copies, mounts } = planMounts(layout, kindOf);
  for (const { path } of [...blanks, ...links]) Deno.mkdirSync(dirname(path), { recursive: true });
  for (const { path, kind } of blanks) {
    if (kind === "folder") Deno.mkdirSync(path, { recursive: true });
    else Deno.writeTextFileSync(path, "");
  }
  for (const { path, original } of links) Deno.symlinkSync(Deno.readLinkSync(original), path);
  const copied = copies.map(({ original }) => ({ original, version: versionOf(original) }));
  for (const { path, original } of copies) copyFile(original, path);
  const staleCopy = (): string | undefined => {
    const stale = copied.find(({ original, version }) => versionOf(original) !== version);
    return stale && `${stale.original} has changed`;
  };

  const name = `ollie_${crypto.getRandomValues(new Uint8Array(6)).toHex()}`;
  const root = join(host.roots, name);
  const record: JailRecord = { version: 1, name, points: [] };
  const note = (point: string): void => {
    record.points.push(point);
    Deno.writeTextFileSync(recordPath(layout.stateFolder), JSON.stringify(record));
  };
  try {
    Deno.mkdirSync(root, { recursive: true, mode: 0o700 });
    for (const mount of mounts) {
      note(pointOf(root, mount.target));
      await host.run(mountCommand(root, mount));
    }
    note(`${root}/dev`);
    await host.run(["/sbin/mount", "-t", "devfs", "-o", "ruleset=4", "devfs", `${root}/dev`]);
    if (exists(`${root}/dev/mem`)) {
      throw new Error("devfs ruleset 4 hides no devices; load it with `service devfs restart`");
    }
    await host.run(jailCommand(name, root, networked));
    return { prefix: ["/usr/sbin/jexec", name], staleCopy };
  } catch (error) {
    await removeJail(host, layout.stateFolder);
    throw error;
  }
}

/** Kills the jail's processes and unmounts its tree. Safe on a partly made or removed jail. */
export async function removeJail(host: JailHost, stateFolder: string): Promise<void> {
  const record = attempt(() => JSON.parse(smallText(recordPath(stateFolder))) as JailRecord);
  if (record?.version !== 1) return;
  const steps = [
    ["/usr/sbin/jail", "-R", record.name],
    ...record.points.toReversed().map((point) => ["/sbin/umount", "-f", point]),
  ];
  for (const step of steps) await host.run(step).catch(() => {});
  attempt(() => Deno.removeSync(join(host.roots, record.name)));
}
