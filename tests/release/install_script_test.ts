/** The script's decisions, on a release of tiny files. install_test.ts installs the real ones. */
import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { join } from "node:path";
import { HOST_TARGET, TARGETS } from "../../deploy/targets.ts";
import { findProgram, programs, testWith } from "../support/need.ts";
import { namesIn } from "../support/shared.ts";
import { createWorld } from "../support/world.ts";
import { INSTALL_SCRIPT, serveFolder } from "./release.ts";

const BASICS = "cat chmod cp dirname grep ln mkdir mktemp mv rm sed tr uname".split(" ");

function writeRelease(world, body = (name) => `echo ${name}`) {
  const names = TARGETS.flatMap(({ name }) => [`olliesrv-${name}`, `toolsrv-${name}`]);
  const sums = names.map((name) => {
    const text = `#!/bin/sh\n${body(name)}\n`;
    world.write(`dist/${name}`, text);
    return `${createHash("sha256").update(text).digest("hex")}  ${name}\n`;
  });
  world.write("dist/SHA256SUMS", sums.join(""));
  return { dist: join(world.workspace, "dist"), bin: join(world.home, ".local/bin") };
}

/** A PATH of the basic tools, those in `more`, and the shell scripts in `scripts`. */
function pathOf(world, more, scripts = {}) {
  const folder = Deno.makeTempDirSync({ dir: world.root });
  for (const [name, text] of Object.entries(scripts)) {
    world.write(join(folder, name), `#!/bin/sh\n${text}\n`, 0o755);
  }
  for (const name of [...BASICS, ...more].filter((name) => !scripts[name])) {
    Deno.symlinkSync(findProgram(name), join(folder, name));
  }
  return folder;
}

const install = (world, args, PATH = world.env.PATH, shell = ["/bin/sh"]) =>
  world.runCommand([...shell, INSTALL_SCRIPT, ...args], { env: { PATH } });

function assertRefused({ code, stderr }, message) {
  assert.notEqual(code, 0);
  assert.match(stderr, message);
}

testWith(
  programs("sha256sum", "shasum", "openssl", "busybox"),
  "each hash tool passes good files, and one bad file keeps every old one",
  async () => {
    await using world = await createWorld();
    const shells = { sha256sum: [findProgram("busybox"), "sh"], shasum: ["/bin/bash", "--posix"] };
    for (const tool of ["sha256sum", "shasum", "openssl"]) {
      const { dist, bin } = writeRelease(world, () => `echo ${tool}`);
      const run = () => install(world, [dist], pathOf(world, [tool]), shells[tool]);
      const good = await run();
      assert.equal(good.stdout, `Installed ${tool} in ${bin}\n`, good.stderr);
      writeRelease(world);
      world.write("dist/toolsrv-linux-aarch64", "damaged");
      assertRefused(await run(), /toolsrv-linux-aarch64 does not match its checksum/);
      assert.equal(namesIn(bin).length, 4);
      assert.match(world.read(join(bin, "olliesrv")), RegExp(tool));
    }
    assertRefused(await install(world, ["dist"], pathOf(world, [])), /verifying needs/);
  },
);

testWith(programs("curl"), "a cut download, or a cut script, installs nothing", async () => {
  await using world = await createWorld();
  const { dist, bin } = writeRelease(world);
  await using server = serveFolder(dist, { cut: "toolsrv" });
  assertRefused(await install(world, [server.url]), /Nothing was installed/);
  assertRefused(await install(world, [`${server.url}/absent`]), /absent\/SHA256SUMS/);
  const script = Deno.readTextFileSync(INSTALL_SCRIPT);
  for (const end of [script.length >> 1, -8, -3]) {
    await world.runCommand(["sh", "-s", dist], { input: script.slice(0, end) });
  }
  assert.deepEqual(namesIn(bin), []);
});

testWith(programs("busybox"), "wget serves where there is no curl", async () => {
  await using world = await createWorld();
  const { dist, bin } = writeRelease(world);
  await using server = serveFolder(dist);
  const PATH = pathOf(world, ["sha256sum"], { wget: `exec ${findProgram("busybox")} wget "$@"` });
  const { stderr } = await install(world, ["--no-remote", `${server.url}/`], PATH);
  assert.deepEqual(namesIn(bin), ["olliesrv", "toolsrv"], stderr);
});

Deno.test("a Mac gets its own pair and the Linux toolsrv files; other hosts get a reason", async () => {
  await using world = await createWorld();
  const { dist, bin } = writeRelease(world);
  const on = (system, machine, scripts) => {
    const uname = `[ "$1" = -s ] && echo ${system} || echo ${machine}`;
    return install(world, [dist], pathOf(world, ["openssl"], { uname, ...scripts }));
  };
  assertRefused(await on("Linux", "x86_64", { ldd: "echo musl libc >&2; exit 1" }), /uses musl/);
  assertRefused(await on("MINGW64_NT-10.0", "x86_64"), /WSL/);
  assertRefused(await on("FreeBSD", "amd64"), /no built files for FreeBSD/);
  assertRefused(await on("Linux", "riscv64"), /no built files for riscv64/);
  assert.deepEqual(namesIn(world.home), []);
  await on("Darwin", "arm64");
  assert.deepEqual(namesIn(bin).map((name) => world.read(join(bin, name)).match(/echo (.*)/)[1]), [
    "olliesrv-darwin-aarch64",
    "toolsrv-darwin-aarch64",
    "toolsrv-linux-aarch64",
    "toolsrv-linux-x86_64",
  ]);
});

Deno.test("the advice on PATH works as given, and only comes when needed", async () => {
  await using world = await createWorld();
  writeRelease(world);
  const args = ["--prefix", "it's $HOME", "dist"];
  const PATH = pathOf(world, ["sha256sum"]);
  const [line] = (await install(world, args, PATH)).stderr.match(/export PATH.*/);
  const ran = await world.runCommand(["sh", "-c", `${line}; olliesrv`]);
  assert.equal(ran.stdout, `olliesrv-${HOST_TARGET}\n`, ran.stderr);
  const onPath = await install(world, args, `${PATH}:${world.workspace}/it's $HOME/bin`);
  assert.doesNotMatch(onPath.stderr, /PATH/);
  const shadowed = await install(world, args, pathOf(world, ["sha256sum"], { olliesrv: ":" }));
  assert.match(shadowed.stderr, /PATH finds .* instead/);
});

Deno.test("bad arguments, an unlisted file and a file that cannot run install nothing", async () => {
  await using world = await createWorld();
  const { bin } = writeRelease(world, () => "exit 126");
  assertRefused(await install(world, ["dist"]), /does not run here/);
  assertRefused(await install(world, ["dist", "--prefix"]), /needs a value/);
  assertRefused(await install(world, ["--force"]), /unknown flag/);
  assertRefused(await install(world, ["absent"]), /holds no SHA256SUMS/);
  assertRefused(await install(world, ["--prefix=dist/SHA256SUMS", "dist"]), /cannot write/);
  world.write("dist/SHA256SUMS", "<html>Sign in</html>");
  assertRefused(await install(world, ["dist"]), /does not list olliesrv/);
  assert.deepEqual(namesIn(bin), []);
});
