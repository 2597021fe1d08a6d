/** A Podman with storage of its own, and images made from this host's programs. Nothing is pulled. */
import { join } from "node:path";
import { attempt } from "../../lib/base/errors.ts";
import { findProgram, programs } from "./need.ts";
import { mustRun, sharedFixture } from "./shared.ts";
import { IS_ROOT } from "./world.ts";

export const IMAGE = "localhost/ollie-test";
export const IMAGE_WITHOUT_GLIBC = "localhost/ollie-test-bare";
export const IMAGE_PATH = "/usr/bin:/opt/image-only";

const TOOLS =
  `bash cat chmod chown cp dash dd dirname env git grep head id ln mkdir mkfifo mktemp mv rm
  sed seq setsid sha256sum sleep stty tail tee timeout touch uname whoami yes`.split(/\s+/);

export const needsPodman = (runtime) => [
  programs("podman", "busybox", "git", "tar", runtime),
  runtime === "runsc" && !IS_ROOT && "needs root, without which this gVisor does not start",
];

// Debian 12's gVisor fails the statx of coreutils, so ls is BusyBox's.
// Only root can write the image's temp folders, and a sandbox's must be writable all the same.
const BUILD = `set -e
  mkdir -p full/{usr/bin,usr/lib,etc,tmp,var/lib,var/tmp} bare/etc; echo bare > bare/etc/issue
  ln -s usr/lib full/lib
  cp -L "$@" full/usr/bin
  for library in $(ldd "$@" "$DENO" 2>/dev/null | grep -oP '(?<=\\s)/\\S+' | sort -u); do
    cp -L --parents "$library" full
  done
  ln -s usr/bin full/bin; ln -s dash full/usr/bin/sh; ln -s busybox full/usr/bin/ls
  getent passwd root nobody "$(id -u)" | awk '!seen[$0]++' > full/etc/passwd
  for name in full bare; do tar --owner 0 --group 0 -C $name -cf $name.tar .; done`;

export const archives = () =>
  sharedFixture(
    "oci-images",
    (cwd) =>
      mustRun("bash", ["-c", BUILD, "-", ...[...TOOLS, "busybox"].map(findProgram)], {
        cwd,
        env: { DENO: Deno.execPath() },
      }),
  );

/** Gives `world` its engine. Use it with `await using`, after the world. */
export async function startPodman(world) {
  const folder = join(world.root, "podman");
  world.write(join(folder, "made"), "");
  const words = [
    findProgram("podman"),
    ...["root", "runroot", "tmpdir"].map((name) => `--${name}=${folder}/${name}`),
    "--cgroup-manager=cgroupfs",
    "--events-backend=none",
    "--storage-driver=overlay",
    "--runtime=runc",
  ];
  const env = { OLLIE_OCI_ENGINE: words.join(" "), OLLIE_PROBE_IMAGE: IMAGE };
  if (world.uid !== 0) env.XDG_RUNTIME_DIR = folder;
  Object.assign(world.env, env);
  async function podman(...args) {
    const { code, stdout, stderr } = await world.runCommand([...words, ...args]);
    if (code !== 0) throw new Error(`podman ${args.join(" ")}: ${stderr}`);
    return stdout.trim();
  }
  /** Rootless Podman keeps a process that holds its user namespace. */
  const pausePids = () =>
    ["tmpdir/pause.pid", "libpod/tmp/pause.pid"]
      .map((name) => Number(world.read(join(folder, name)))).filter(Boolean);
  /** Podman mounts this folder on itself, and leaves it so. */
  const ownMount = join(folder, "root/overlay");
  const made = await archives();
  await podman("import", `--change=ENV PATH=${IMAGE_PATH}`, join(made, "full.tar"), IMAGE);
  return {
    podman,
    pausePids,
    ownMount,
    /** Holds a folder for each container, even one that is half made, named by its id. */
    containerFolders: join(folder, "root/overlay-containers"),
    addBareImage: () => podman("import", join(made, "bare.tar"), IMAGE_WITHOUT_GLIBC),
    containers: () => podman("ps", "--all", "--quiet"),
    async [Symbol.asyncDispose]() {
      await world.killService("SIGTERM");
      await podman("rm", "--all", "--force", "--time=0").catch(() => {});
      await podman("rmi", "--all", "--force").catch(() => {});
      for (const pid of pausePids()) attempt(() => Deno.kill(pid, "SIGKILL"));
      await world.runCommand(["umount", "--lazy", ownMount]);
    },
  };
}
