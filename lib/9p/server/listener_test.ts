import assert from "node:assert/strict";
import { until } from "../../../tests/support/ninep_peer.ts";
import { sampleTree } from "../../../tests/support/ninep_tree.ts";
import { AddressError, AddressInUse, dial, formatAddress, parseAddress } from "../address.ts";
import { Client } from "../client/client.ts";
import { directory } from "./directories.ts";
import { textFile } from "./files.ts";
import { listen, serveListener } from "./listener.ts";

function tempSocket() {
  const folder = Deno.makeTempDirSync({ dir: "/tmp" });
  const path = `${folder}/socket`;
  const remove = () => Deno.removeSync(folder, { recursive: true });
  return { path, address: parseAddress(`unix!${path}`), [Symbol.dispose]: remove };
}

Deno.test("addresses: are parsed, or refused with the right form", () => {
  for (const text of ["unix!/a b/c!d", "tcp!localhost!564", "tcp!::1!0"]) {
    assert.equal(formatAddress(parseAddress(text)), text);
  }
  for (const text of ["", "unix!", "/a", "tcp!host", "tcp!!1", "tcp!h!65536", "udp!h!1"]) {
    assert.throws(() => parseAddress(text), /unix!PATH or tcp!HOST!PORT/);
  }
});

Deno.test("listen: replaces only a socket that nobody answers", async () => {
  using socket = tempSocket();
  const { path, address } = socket;
  Deno.writeTextFileSync(path, "keep");
  await assert.rejects(listen(address), /is not a socket/);
  assert.equal(Deno.readTextFileSync(path), "keep");
  const dead = await listen({ transport: "unix", path: `${path}.dead` });
  Deno.renameSync(`${path}.dead`, path);
  dead.close();
  const server = serveListener(await listen(address), sampleTree().root);
  assert.equal(Deno.statSync(path).mode & 0o777, 0o600);
  await assert.rejects(listen(address), AddressInUse);
  await using client = await Client.attach(await dial(address));
  assert.equal(await client.readText("hello"), "hello\n");
  await server.close();
  assert.throws(() => Deno.lstatSync(path), Deno.errors.NotFound);
  await assert.rejects(listen({ ...address, path: path + "x".repeat(99) }), /the limit is 103/);
  await assert.rejects(listen({ ...address, path: `${path}/missing/s` }), AddressError);
});

Deno.test("listen: closing answers what is under way, then hangs up", async () => {
  const tree = sampleTree();
  const [taken, saved] = [Promise.withResolvers(), Promise.withResolvers()];
  const slow = textFile({ name: "slow", take: () => (taken.resolve(), saved.promise) });
  const root = directory({ name: "/", children: [slow, ...tree.root.list()] });
  const counts = [];
  const listener = await listen(parseAddress("tcp!127.0.0.1!0"));
  const server = serveListener(listener, root, { onConnections: (count) => counts.push(count) });
  await using client = await Client.attach(await dial(server.address));
  const blocked = client.readFile("wait");
  const writing = client.writeFile("slow", "x");
  await taken.promise;
  await until(() => tree.waiters.size === 1);
  const closing = server.close();
  await assert.rejects(blocked, /Interrupted system call/);
  saved.resolve();
  await Promise.all([writing, closing, client.closed]);
  assert.deepEqual(counts, [1, 0]);
});

async function limitedServer(tcpLimits) {
  const listener = await listen(parseAddress("tcp!127.0.0.1!0"));
  const server = serveListener(listener, sampleTree().root, { tcpLimits });
  return {
    attach: async () => Client.attach(await dial(server.address)),
    idle: () => Deno.connect(server.address),
    [Symbol.asyncDispose]: server.close,
  };
}

Deno.test("listen: TCP hangs up only on a peer that does not attach in time", async () => {
  await using server = await limitedServer({ connections: 9, attachMs: 500 });
  await using client = await server.attach();
  using idle = await server.idle();
  assert.equal(await idle.read(new Uint8Array(1)), null);
  assert.equal(await client.readText("hello"), "hello\n");
});

Deno.test("listen: a full TCP listener drops a stranger, or else the newcomer", async () => {
  await using server = await limitedServer({ connections: 2, attachMs: 3_600_000 });
  await using first = await server.attach();
  using idle = await server.idle();
  await using second = await server.attach();
  assert.equal(await idle.read(new Uint8Array(1)), null);
  await assert.rejects(server.attach());
  for (const client of [first, second]) assert.equal(await client.readText("hello"), "hello\n");
});
