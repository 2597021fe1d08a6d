/** Debian 12 machines, built once from this host's apt sources and kept in the user's cache. */
import { createHash } from "node:crypto";
import { homedir } from "node:os";
import { join } from "node:path";
import { exists } from "../../lib/host/files/probes.ts";
import { programs } from "../support/need.ts";
import { mustRun } from "../support/shared.ts";
import { IS_ROOT } from "../support/world.ts";

export const VM_NEEDS = [
  programs(
    "mmdebstrap",
    "mke2fs",
    "cpio",
    "qemu-system-x86_64",
    "qemu-system-aarch64",
    "ssh",
    "cc",
  ),
  !IS_ROOT && "needs root, to build the machines",
];

const SOURCES =
  `apt-get indextargets --format 'deb $(REPO_URI) $(RELEASE) main' 'Origin: Debian' | sort -u`;

const X86 = `
  ${SOURCES} | mmdebstrap --quiet --variant=apt --include="linux-image-amd64 linux-image-6.12-amd64
    systemd-sysv udev kmod dbus-user-session libpam-systemd openssh-server apparmor iproute2
    git procps python3-minimal curl" bookworm root -
  ssh-keygen -q -t ed25519 -N '' -f key
  chroot root useradd --create-home --shell /bin/bash --password '*' user
  for user in root user; do
    home=$(chroot root sh -c "echo ~$user")
    install -D -m 644 key.pub "root$home/.ssh/authorized_keys"
  done
  printf '[Match]\\nType=ether\\n[Network]\\nAddress=10.0.2.15/24\\n' > root/etc/systemd/network/1.network
  chroot root systemctl enable systemd-networkd
  printf '127.0.0.1 localhost\\n::1 localhost\\n' > root/etc/hosts
  printf '/dev/vda / ext4 rw\\n/dev/vdb /opt ext4 rw\\n' > root/etc/fstab
  for version in 6.1 6.12; do
    mv root/boot/vmlinuz-$version.* kernel-$version
    mv root/boot/initrd.img-$version.* initrd-$version
  done
  mke2fs -q -t ext4 -d root disk 4G
  rm -rf root`;

const ARM = `
  extract() { ${SOURCES} | mmdebstrap --quiet --variant=extract --arch=arm64 --include="$2" bookworm $1 -; }
  extract root 'busybox-static util-linux libgcc-s1 bash'
  extract whole linux-image-cloud-arm64
  mv whole/boot/vmlinuz-* kernel
  # The broker lists TCP listeners through these.
  find whole -name '*_diag.ko*' -path '*ipv4*' -exec cp {} root \\;
  rm -rf whole root/usr/share root/var/cache`;

async function built(recipe) {
  const name = createHash("sha256").update(recipe).digest("hex").slice(0, 12);
  const folder = join(homedir(), ".cache/ollie-test-machines", name);
  if (exists(join(folder, "done"))) return folder;
  await Deno.remove(folder, { recursive: true }).catch(() => {});
  Deno.mkdirSync(folder, { recursive: true });
  await mustRun("bash", ["-eo", "pipefail", "-c", `${recipe}\n: > done`], { cwd: folder });
  return folder;
}

/** A folder with `disk`, `kernel-VERSION`, `initrd-VERSION`, and the `key` of `root` and `user`. */
export const x86Image = () => built(X86);

/** A folder with an arm64 `kernel`, and a `root` tree of BusyBox and bash. */
export const armImage = () => built(ARM);
