/** The shipped arm64 file on a real arm64 kernel, whose system calls have other numbers and flags. */
import assert from "node:assert/strict";
import { join } from "node:path";
import { testWith } from "../support/need.ts";
import { CHECKOUT, mustRun, sharedFixture } from "../support/shared.ts";
import { armImage, VM_NEEDS } from "./images.ts";

const TIERS = ["linux/namespaces", "linux/broker", "linux/landlock"];

const TRIES = {
  work:
    "mkdir -p a/b && echo x > a/b/c && ln -s b a/l && ln a/l/c a/d && mv a/d a/e && chmod 600 a/e && touch a/e && rm -r a",
  server: "httpd -p 127.0.0.1:8001 && wget -Y off -qO- http://127.0.0.1:8001/.git/config",
  hook: "echo x > .git/hooks/planted && rm .git/hooks/planted",
  chmod: "chmod 600 ../outside",
  read: "cat ../outside",
  host: "wget -Y off -qO- http://127.0.0.1:8000/",
};
const ALLOWED = {
  "linux/namespaces": "work server",
  "linux/broker": "work server",
  "linux/landlock": "work hook chmod",
  unconfined: Object.keys(TRIES).join(" "),
};

// pivot_root refuses an initramfs, so the machine moves to a tmpfs first.
const INIT = `#!/bin/busybox sh
/bin/busybox --install -s /bin
mkdir /new; mount -t tmpfs -o mode=755 tmpfs /new; cp -a /bin /sbin /lib /usr /etc /*.ko* /test /tries /toolsrv /new
exec switch_root /new /bin/sh /test`;

const TEST = `export PATH=/usr/bin:/bin:/sbin HOME=/home
mkdir -p /proc /dev /sys /tmp /home/work/.git/hooks; chmod 1777 /tmp
mount -t proc proc /proc; mount -t devtmpfs dev /dev; mkdir /dev/pts; mount -t devpts pts /dev/pts
insmod /inet_diag.ko*; insmod /tcp_diag.ko*; ip link set lo up
cd /home/work; touch .git/config ../outside ../index.html; cp /tries .; chown -R 1000:1000 /home
httpd -p 127.0.0.1:8000 -h /home
user="/usr/bin/setpriv --reuid 1000 --regid 1000 --clear-groups"
for tier in ${
  TIERS.join(" ")
}; do echo "$tier:" $($user /toolsrv run --substrate $tier sh tries); done
echo unconfined: $($user sh tries)
poweroff -f`;

testWith(VM_NEEDS, "each Linux tier confines on arm64", async () => {
  const image = await armImage();
  const folder = await sharedFixture("arm64", async (cwd) => {
    await mustRun(Deno.execPath(), [
      "task",
      "build",
      "--target",
      "linux-aarch64",
      "--form",
      "packed",
      "--out",
      cwd,
    ], { cwd: CHECKOUT });
    await mustRun("cp", ["-a", join(image, "root"), cwd]);
    const tries = Object.entries(TRIES).map(([name, line]) =>
      `(${line}) >/dev/null 2>&1 && echo ${name}\n`
    ).join("");
    for (const [name, text] of Object.entries({ init: INIT, test: TEST, tries })) {
      Deno.writeTextFileSync(join(cwd, "root", name), text, { mode: 0o755 });
    }
    await mustRun("sh", [
      "-ec",
      "mv toolsrv-linux-aarch64 root/toolsrv; cd root; find . | cpio --quiet -o -H newc > ../initrd",
    ], { cwd });
  });
  const output = await mustRun("qemu-system-aarch64", [
    ...[
      "-M",
      "virt",
      "-cpu",
      "cortex-a72",
      "-smp",
      "2",
      "-m",
      "3G",
      "-nic",
      "none",
      "-nographic",
      "-no-reboot",
    ],
    ...[
      "-kernel",
      join(image, "kernel"),
      "-initrd",
      join(folder, "initrd"),
      "-append",
      "console=ttyAMA0 quiet panic=-1",
    ],
  ], { stdin: "null" });
  for (const [tier, allowed] of Object.entries(ALLOWED)) {
    assert(output.includes(`${tier}: ${allowed}\r\n`), output);
  }
});
