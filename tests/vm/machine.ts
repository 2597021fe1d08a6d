/** Boots an emulated x86-64 machine that has Ollie in /opt, and runs scripts in it over ssh. */
import assert from "node:assert/strict";
import { join } from "node:path";
import { attempt } from "../../lib/base/errors.ts";
import { userDenoDir } from "../../lib/host/self.ts";
import { buildProbe } from "../conformance/suite.ts";
import { freePort } from "../support/relay.ts";
import {
  builtFiles,
  CHECKOUT,
  compiledForm,
  copyCheckout,
  mustRun,
  sharedFixture,
} from "../support/shared.ts";
import { eventually } from "../support/world.ts";
import { x86Image } from "./images.ts";

/** An emulated CPU takes some twenty times as long. */
export const PATIENCE_MS = 300_000;

async function ollieDisk() {
  const [dist, probe] = [
    await builtFiles(compiledForm() ? "packed" : "compiled"),
    await buildProbe(),
  ];
  const folder = await sharedFixture("vm-disk", async (folder) => {
    for (const name of ["bin", "checkout", "deno-dir"]) {
      Deno.mkdirSync(join(folder, "opt", name), { recursive: true });
    }
    await copyCheckout(join(folder, "opt/checkout"));
    const files = [
      `${dist}/olliesrv`,
      `${dist}/toolsrv`,
      probe,
      Deno.execPath(),
      `${CHECKOUT}/deploy/systemd/olliesrv.service`,
    ];
    await mustRun("cp", ["-L", ...files, "opt/bin"], { cwd: folder });
    await mustRun("cp", ["-R", join(userDenoDir(), "npm"), "opt/deno-dir"], { cwd: folder });
    await mustRun("chown", ["-R", "1000:1000", "opt/deno-dir"], { cwd: folder });
    await mustRun("mke2fs", ["-q", "-t", "ext4", "-d", "opt", "disk", "2G"], { cwd: folder });
  });
  return join(folder, "disk");
}

/** `kernel` is 6.1 or 6.12. Use it with `await using`. Nothing that the machine writes is kept. */
export async function boot(kernel) {
  const [image, disk, port] = [await x86Image(), await ollieDisk(), freePort()];
  const qemu = new Deno.Command("qemu-system-x86_64", {
    args: [
      ...[
        "-accel",
        "tcg",
        "-cpu",
        "Westmere",
        "-smp",
        "2",
        "-m",
        "3G",
        "-display",
        "none",
        "-snapshot",
      ],
      ...[
        "-kernel",
        `kernel-${kernel}`,
        "-initrd",
        `initrd-${kernel}`,
        "-append",
        "root=/dev/vda rw mitigations=off",
      ],
      ...["disk", disk].flatMap((file) => ["-drive", `file=${file},format=raw,if=virtio`]),
      ...["-nic", `user,model=virtio-net-pci,restrict=on,hostfwd=tcp:127.0.0.1:${port}-:22`],
    ],
    cwd: image,
    stdin: "null",
  }).spawn();

  function ssh(...words) {
    const options = [
      "StrictHostKeyChecking=no",
      "UserKnownHostsFile=/dev/null",
      "LogLevel=ERROR",
      "BatchMode=yes",
    ];
    return new Deno.Command("ssh", {
      args: [
        ...["-F", "none", "-i", join(image, "key"), "-p", String(port)],
        ...options.flatMap((each) => ["-o", each]),
        ...words,
      ],
      stdin: "piped",
      stdout: "piped",
      stderr: "piped",
    }).spawn();
  }

  /** Gives the machine a port of this host's loopback, until the result is disposed. */
  async function lend(lent) {
    const child = ssh("-R", `${lent}:127.0.0.1:${lent}`, "root@127.0.0.1", "echo; cat");
    await child.stdout.getReader().read();
    return { [Symbol.asyncDispose]: () => (child.kill(), child.status) };
  }

  async function sh(script, { as = "user" } = {}) {
    const child = ssh(`${as}@127.0.0.1`, 'PATH=/opt/bin:$PATH bash -c "$(cat)"');
    await new Blob([script]).stream().pipeTo(child.stdin).catch(() => {});
    const { code, stdout, stderr } = await child.output();
    return {
      code,
      stdout: new TextDecoder().decode(stdout),
      stderr: new TextDecoder().decode(stderr),
    };
  }

  /** The output of a script that must succeed. */
  async function ok(script, options) {
    const { code, stdout, stderr } = await sh(`set -e; ${script}`, options);
    assert.equal(code, 0, `${script}\n${stdout}${stderr}`);
    return stdout;
  }

  const root = (script) => ok(script, { as: "root" });
  const stop = () => (attempt(() => qemu.kill("SIGKILL")), qemu.status);
  try {
    await eventually(
      "the machine is up",
      async () => (await sh("true", { as: "root" })).code === 0,
      PATIENCE_MS,
    );
    await root(`uname -r | grep -F ${kernel}.; loginctl enable-linger user`);
  } catch (error) {
    await stop();
    throw error;
  }
  return { sh, ok, root, lend, port, [Symbol.asyncDispose]: stop };
}
