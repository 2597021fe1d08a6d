import assert from "node:assert/strict";
import { join } from "node:path";
import { dial, parseAddress } from "../../lib/9p/address.ts";
import { Client } from "../../lib/9p/client/client.ts";
import { lockHolder } from "../../olliesrv/service/lock.ts";
import { createWorld, eventually } from "../support/world.ts";

const exists = (path) => Deno.lstat(path).then(() => true, () => false);
const mode = (path) => Deno.statSync(path).mode & 0o777;

function assertFails(result, code, pattern) {
  assert.equal(result.code, code, result.stderr);
  assert.match(result.stderr, pattern);
  assert.doesNotMatch(result.stderr, /^\s+at /m);
}

Deno.test("start, status and stop", async (t) => {
  await using world = await createWorld();
  assertFails(await world.olliesrv(["status"]), 1, /not running/);
  const started = await world.olliesrv(["start"]);
  assert.equal(started.stdout, `${world.socket}\n`, started.stderr);
  assert.deepEqual([mode(world.namespace), mode(world.socket)], [0o700, 0o600]);
  const pid = world.servicePid();

  await t.step("a client without NAMESPACE finds it through the lock", async () => {
    const { stdout } = await world.olliesrv(["status", "--json"], {
      env: { NAMESPACE: undefined },
    });
    const status = JSON.parse(stdout);
    assert.deepEqual([status.running, status.socket, status.pid], [true, world.socket, pid]);
  });
  await t.step("a second start changes nothing, and says so", async () => {
    assert.equal((await world.olliesrv(["start"])).code, 0);
    const other = `unix!${world.root}/other`;
    assertFails(await world.olliesrv(["start", "--listen", other]), 1, /olliesrv stop first/);
    assertFails(
      await world.olliesrv(["fgstart", "--listen", other]),
      1,
      new RegExp(`${pid}.*uses`),
    );
    assert.equal(world.servicePid(), pid);
  });
  await t.step("another data folder cannot take its socket", async () => {
    const env = { OLLIE_DATA_PATH: join(world.root, "data2") };
    assertFails(await world.olliesrv(["start"], { env }), 1, /did not start.*already answers/);
    assert.equal((await world.olliesrv(["status"])).stdout, `${world.socket}\n`);
  });
  await t.step("stop removes the socket and the namespace, and may be repeated", async () => {
    assert.equal((await world.olliesrv(["stop"])).code, 0);
    assert.equal(world.servicePid(), undefined);
    assert.equal(await exists(world.namespace), false);
    assert.match(world.read(join(world.data, "olliesrv.log")), /stopping on SIGTERM/);
    assert.equal((await world.olliesrv(["stop"])).code, 0);
  });
});

Deno.test("racing clients start one service, also after a crash", async () => {
  await using world = await createWorld();
  for (const starts of [1, 2]) {
    // These return only if the service keeps none of their pipes.
    for (const result of await Promise.all([1, 2, 3].map(() => world.olliesrv(["ls"])))) {
      assert.match(result.stdout, /^health$/m, result.stderr);
    }
    const log = world.read(join(world.data, "olliesrv.log"));
    assert.equal(log.match(/listens on/g).length, starts);
    assert.doesNotMatch(log, /another olliesrv/);
    await world.killService();
    assert.ok(await exists(world.socket));
  }
});

Deno.test("fgstart keeps its process id, and leaves a namespace that others use", async () => {
  await using world = await createWorld();
  const service = world.spawn("olliesrv", ["fgstart"]);
  // The lock names the process before it listens, and its addresses after.
  await eventually("it is announced", () => lockHolder(world.data)?.addresses.length);
  assert.ok(await exists(world.socket));
  assert.equal(world.servicePid(), service.pid);
  const neighbour = world.write(join(world.namespace, "acme"), "");
  service.kill("SIGINT");
  assert.equal((await service.output()).code, 0);
  assert.deepEqual([await exists(world.socket), await exists(neighbour)], [false, true]);
});

Deno.test("TCP admits only those who hold the token", async () => {
  await using world = await createWorld();
  const started = await world.olliesrv(["start", "--listen", "tcp!127.0.0.1!0"]);
  assert.match(started.stderr, /not encrypted/);
  assert.equal(await exists(world.namespace), false);
  const [address, tokenFile] = [started.stdout.trim(), join(world.data, "token")];
  assert.equal(mode(tokenFile), 0o600);

  const attach = async (options) => Client.attach(await dial(parseAddress(address)), options);
  await assert.rejects(attach({}));
  await (await attach({ aname: world.read(tokenFile).trim() })).close();

  const env = { OLLIE_DATA_PATH: join(world.root, "elsewhere") };
  const list = (...flags) => world.olliesrv(["ls", "--addr", address, ...flags], { env });
  assertFails(await list(), 2, /needs --token-file/);
  const wrong = world.write("wrong", "0123456789abcdef\n", 0o600);
  assertFails(await list("--token-file", wrong), 1, /token/);
  assert.match((await list("--token-file", tokenFile)).stdout, /^health$/m);
  assert.match((await world.olliesrv(["ls"])).stdout, /^health$/m);
});

Deno.test("the env file gives defaults, and the environment wins", async () => {
  await using world = await createWorld();
  const [one, two] = ["a b.sock", "c.sock"].map((name) => join(world.root, name));
  world.write(join(world.config, "env"), `OLLIE_LISTEN="unix!${one} unix!${two}"\n`);
  assert.equal((await world.olliesrv(["start"])).stdout, `${one}\n${two}\n`);
  await world.killService("SIGTERM");
  const started = await world.olliesrv(["start"], { env: { OLLIE_LISTEN: "unix!here" } });
  assert.equal(started.stdout, `${world.workspace}/here\n`);
});

Deno.test("a start that fails shows its cause and leaves no service", async () => {
  await using world = await createWorld();
  const tcp = ["--listen", "tcp!127.0.0.1!0", "--token-file"];
  const file = world.write("file", "0123456789abcdef", 0o644);
  Deno.mkdirSync(world.namespace);
  Deno.chmodSync(world.namespace, 0o755);
  for (
    const [flags, code, cause] of [
      [[], 1, /namespace.*chmod 700/],
      [["--listen", "localhost:564"], 2, /tcp!HOST!PORT/],
      [["--listen", `unix!${file}`], 1, /not a socket/],
      [[...tcp, file], 1, /chmod 600/],
      [[...tcp, world.write("short", "x", 0o600)], 1, /16 to/],
    ]
  ) {
    assertFails(await world.olliesrv(["start", ...flags]), code, cause);
    assert.equal(world.servicePid(), undefined);
  }
  assert.equal(world.read(file), "0123456789abcdef");
  assertFails(await world.olliesrv(["ls", "--addr", "unix!absent"]), 1, /no olliesrv answers/);
  assert.equal(world.servicePid(), undefined);
});
