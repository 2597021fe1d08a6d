import assert from "node:assert/strict";
import { join } from "node:path";
import { executableTarget } from "../../deploy/executable_target.ts";
import { HOST_TARGET, TARGETS } from "../../deploy/targets.ts";
import { attempt } from "../../lib/base/errors.ts";
import { findProgram, programs, testWith } from "../support/need.ts";
import { CHECKOUT, mustRun } from "../support/shared.ts";
import { createWorld } from "../support/world.ts";
import { allBuiltFiles } from "./release.ts";

const ARM_LIBRARIES = "/usr/aarch64-linux-gnu";

/** Has a packed file unpack itself, through a header that stops short of starting Deno. */
async function unpack(world, name) {
  const file = join(await allBuiltFiles(), name);
  const header = (await mustRun("head", ["-c", "16384", file])).trimEnd();
  const script = header.replace(/^exec .*/m, 'printf %s "$ollie_copy"');
  assert.notEqual(script, header);
  const { stdout, stderr } = await world.runCommand(["sh", "-c", script, file], {
    env: { OLLIE_CACHE_PATH: join(world.root, "cache") },
  });
  assert.match(stdout, /packed-\w+$/, stderr);
  return stdout;
}

testWith(programs("sha256sum"), "--all makes both programs for four targets", async () => {
  const checked = await mustRun("sha256sum", ["-c", "SHA256SUMS"], { cwd: await allBuiltFiles() });
  const names = TARGETS.flatMap(({ name }) => [`olliesrv-${name}`, `toolsrv-${name}`]).sort();
  assert.equal(names.length, 8);
  assert.equal(checked, names.map((name) => `${name}: OK\n`).join(""));
});

testWith(programs("file"), "the macOS files hold a Mach-O of their architecture", async () => {
  await using world = await createWorld();
  for (const [arch, called] of [["x86_64", "x86_64"], ["aarch64", "arm64"]]) {
    for (const program of ["olliesrv", "toolsrv"]) {
      const deno = join(await unpack(world, `${program}-darwin-${arch}`), "deno");
      assert.match(await mustRun("file", ["-b", deno]), RegExp(`^Mach-O 64-bit ${called} exec`));
      assert.equal(executableTarget(deno), `darwin-${arch}`);
    }
  }
});

Deno.test("the header gives dd only the operands of POSIX, which macOS has", () => {
  const header = Deno.readTextFileSync(join(CHECKOUT, "deploy/packed_header.sh"));
  const operands = header.match(/\bdd [^|]*/g).join(" ").match(/\w+(?==)/g);
  assert.deepEqual([...new Set(operands)].sort(), ["bs", "count", "if", "of", "skip"]);
});

testWith(
  [
    programs("qemu-aarch64-static"),
    !attempt(() => Deno.statSync(join(ARM_LIBRARIES, "lib/libgcc_s.so.1"))) &&
    "needs libc6-arm64-cross and libgcc-s1-arm64-cross",
  ],
  "the arm64 Linux file runs --version and doctor under emulation",
  async () => {
    await using world = await createWorld();
    const copy = await unpack(world, "toolsrv-linux-aarch64");
    assert.equal(executableTarget(join(copy, "deno")), "linux-aarch64");
    const emulated = (...args) =>
      world.runCommand([
        ...[findProgram("qemu-aarch64-static"), "-L", ARM_LIBRARIES, join(copy, "deno")],
        ...["run", "-A", "--quiet", "--unstable-lazy-dynamic-imports", "--no-config"],
        ...[join(copy, "main.js"), ...args],
      ], { env: { OLLIE_CACHE_PATH: join(world.root, "cache"), DENO_DIR: join(copy, "cache") } });
    const version = await emulated("--version");
    assert.match(version.stdout, /^toolsrv \d/, version.stderr);
    const doctor = await emulated("doctor");
    assert.ok([0, 1].includes(doctor.code), `${doctor.signal} ${doctor.stderr}`);
    assert.match(doctor.stdout, /aarch64/, doctor.stderr);
  },
);

/** Runs the build where its only way out is a proxy that refuses. */
async function buildOffline(world, args, env) {
  await using proxy = Deno.serve(
    { hostname: "127.0.0.1", port: 0, onListen() {} },
    () => new Response(null, { status: 403 }),
  );
  const url = `http://127.0.0.1:${proxy.addr.port}`;
  return await world.runCommand(
    [Deno.execPath(), "task", "build", "--out", world.workspace, ...args],
    { cwd: CHECKOUT, env: { HTTPS_PROXY: url, ...env } },
  );
}

Deno.test("DENORT_BIN and its compiler serve their own target and no other", async () => {
  await allBuiltFiles();
  await using world = await createWorld();
  const env = {
    DENORT_BIN: Deno.execPath(),
    DENO_COMPILER: world.write("compiler", "#!/bin/sh\necho used $DENORT_BIN >&2; exit 1", 0o755),
  };
  const own = await buildOffline(world, [], env);
  assert.ok(own.stderr.includes(`used ${Deno.execPath()}`), own.stderr);

  const target = HOST_TARGET.startsWith("linux") ? "darwin-aarch64" : "linux-x86_64";
  const other = await buildOffline(world, ["--target", target], env);
  assert.equal(other.code, 0, other.stderr);
  // Compiled only where Deno's own runtime is cached.
  const expected = other.stdout.startsWith("packed") ? undefined : target;
  assert.equal(executableTarget(join(world.workspace, `toolsrv-${target}`)), expected);
});

Deno.test("a release refuses another runtime, and packing", async () => {
  await using world = await createWorld();
  for (
    const [args, env, message] of [
      [["--all", "--release"], { DENORT_BIN: Deno.execPath() }, /unset DENORT_BIN/],
      [["--release", "--form=packed"], {}, /never packed/],
      [["--all", "--target=linux-x86_64"], {}, /not both/],
    ]
  ) {
    const { code, stderr } = await buildOffline(world, args, env);
    assert.notEqual(code, 0);
    assert.match(stderr, message);
  }
  assert.deepEqual([...Deno.readDirSync(world.workspace)], []);
});
