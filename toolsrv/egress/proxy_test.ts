/** The proxy against a fake resolver and dialer. Nothing here touches a network. */
import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { join } from "node:path";
import { logDecision } from "./decision_log.ts";
import { openEgress } from "./proxy.ts";

const PUBLIC = "93.184.216.34";
const OK = "HTTP/1.1 200 OK\r\nConnection: keep-alive\r\nContent-Length: 2\r\n\r\nhi";

/** A fake socket. Reads give `input` in small pieces, then EOF or silence. Writes are recorded. */
function peer(input, { silent = false } = {}) {
  let left = Buffer.from(input);
  const closed = Promise.withResolvers();
  return {
    received: "",
    closed: closed.promise,
    async read(buffer) {
      if (left.length === 0 && silent) throw await closed.promise;
      const count = left.copy(buffer, 0, 0, Math.min(left.length, left.length > 999 ? 999 : 7));
      left = left.subarray(count);
      return count || null;
    },
    write(data) {
      this.received += Buffer.from(data).toString("latin1");
      return Promise.resolve(data.length);
    },
    closeWrite: () => Promise.resolve(),
    close: () => closed.resolve(new Error("closed")),
  };
}

function rig(allow, { addresses = [PUBLIC], answer = OK, variables = {}, dial, ...rest } = {}) {
  const seen = { resolved: [], dialled: [], servers: [], logged: [] };
  const egress = openEgress({ allow, workspace: "/work", proxyVariables: variables }, {
    resolve: (name) => Promise.resolve(seen.resolved.push(name) && addresses),
    async dial({ host, port }) {
      seen.dialled.push(`${host} ${port}`);
      await dial?.(host);
      seen.servers.push(peer(answer, rest));
      return seen.servers.at(-1);
    },
    log: (decision) => seen.logged.push(decision),
    ...rest,
  });
  async function ask(input, options) {
    const client = peer(input, options);
    await egress.serve(client);
    return client.received;
  }
  return { ...seen, egress, ask };
}

const socks = (address, port, command = 1) =>
  Buffer.from([5, 1, 0, 5, command, 0, ...address, port >> 8, port & 255]);
const REQUESTS = {
  connect: (host, port = 443) => `CONNECT ${host}:${port} HTTP/1.1\r\n\r\n`,
  http: (host, port = 443) => `GET http://${host}:${port}/ HTTP/1.1\r\n\r\n`,
  socks5: (host, port = 443) => socks([3, Buffer.byteLength(host), ...Buffer.from(host)], port),
};

Deno.test("every protocol reads a name alike, and a denied one is never looked up", async () => {
  const spellings = {
    "a.test": "a.test",
    "A.Test.": "a.test",
    "x.y.wild.test": "x.y.wild.test",
    "BÜCHER.test": "xn--bcher-kva.test",
    "xn--bcher-kva.test": "xn--bcher-kva.test",
    "1572395042": PUBLIC,
    "0x5d.0270.216.34": PUBLIC,
    "[::ffff:5db8:d822]": PUBLIC,
  };
  const denied = [
    ...["wild.test", "notwild.test", "xa.test", "x.a.test", "a.test.b.test", "a.test..", ""],
    ...["a.test\0", "b.test\0.wild.test", "a%2etest", "b.test@a.test", "a.test\t", "\ufeffa.test"],
    ...["b.test\\.wild.test", ".wild.test", "93.184.216.35", "*.wild.test"],
  ];
  for (const [protocol, request] of Object.entries(REQUESTS)) {
    for (const spelling of [...Object.keys(spellings), ...denied]) {
      const r = rig(["a.test", "*.wild.test", "bücher.test", PUBLIC]);
      await r.ask(request(spelling));
      const name = spellings[spelling];
      const expected = [name && name !== PUBLIC ? [name] : [], name ? [`${PUBLIC} 443`] : []];
      assert.deepEqual([r.resolved, r.dialled], expected, `${protocol} ${spelling}`);
    }
  }
});

Deno.test("an empty or malformed list denies, as does another port, until allowed", async () => {
  for (const list of [[], [""], ["*"], ["*."], ["http://a.test"], ["a.test:0"], ["a.test"]]) {
    const r = rig(list);
    const request = REQUESTS.connect("a.test", list[0] === "a.test" ? 22 : 443);
    assert.match(await r.ask(request), /^HTTP\/1.1 403 [^]*--allow a\.test(:22)? permits/);
    await r.ask(request);
    assert.deepEqual([r.resolved, r.egress.takeDenials().length], [[], 1]);
    assert.deepEqual(r.egress.takeDenials(), []);
    for (const entry of ["a.test", "a.test:22"]) r.egress.allow(entry);
    assert.match(await r.ask(request), /^HTTP\/1.1 200/);
  }
});

Deno.test("a name that leads to a special address is dialled only if that is listed", async () => {
  const special = "127.0.0.1 0.0.0.0 10.1.2.3 172.16.0.1 192.168.1.1 169.254.1.1 100.64.0.1 " +
    "224.0.0.1 198.18.0.1 :: ::1 fe80::1 fd00::1 ::ffff:10.0.0.1 ::a00:1 64:ff9b::a00:1 2002:a00:1::";
  for (const address of special.split(" ")) {
    for (const request of Object.values(REQUESTS)) {
      const r = rig(["a.test"], { addresses: [address] });
      await r.ask(request("a.test"));
      assert.deepEqual(r.dialled, [], address);
      r.egress.allow(r.egress.takeDenials()[0].address);
      await r.ask(request("a.test"));
      assert.equal(r.dialled.length, 1, address);
    }
  }
});

Deno.test("one lookup serves every try, past a private, a dead and a silent address", async () => {
  const addresses = ["10.0.0.1", "2606:2800::1", "64:ff9b::5db8:d822", PUBLIC];
  const dial = (host) =>
    host === addresses[1]
      ? Promise.reject(new Error("no"))
      : host !== PUBLIC && new Promise(() => {});
  const r = rig(["a.test"], { addresses, dial });
  assert.match(await r.ask(REQUESTS.connect("a.test") + "early"), /^HTTP\/1.1 200/);
  assert.deepEqual(r.resolved, ["a.test"]);
  assert.deepEqual(r.dialled, addresses.slice(1).map((address) => `${address} 443`));
  assert.deepEqual([r.servers[0].received, r.logged[0].address], ["early", PUBLIC]);
});

Deno.test("plain HTTP passes one request, to the host that was decided", async () => {
  const next = "GET http://b.test/ HTTP/1.1\r\nHost: b.test\r\n\r\n";
  const bodies = [
    ["Content-Length: 2", "ab", "ab"],
    ["Transfer-Encoding: chunked", "2;x\r\nab\r\n0\r\nT: 1\r\n\r\n", "2\r\nab\r\n0\r\n\r\n"],
    ["Transfer-Encoding: chunked", "-2\r\n", ""],
  ];
  for (const [framing, body, passed] of bodies) {
    const r = rig(["a.test"], { answer: `HTTP/1.1 100 Continue\r\n\r\n${OK}` });
    const fields = `Host: b.test\r\nProxy-Authorization: secret\r\n${framing}`;
    const answer = await r.ask(
      `POST http://a.test?secret HTTP/1.1\r\n${fields}\r\n\r\n${body}${next}`,
    );
    assert.match(
      answer,
      /^HTTP\/1.1 100 [^]* 200 OK\r\nContent-Length: 2\r\nConnection: close\r\n\r\nhi$/,
    );
    assert.deepEqual(r.servers.map(({ received }) => received), [
      `POST /?secret HTTP/1.1\r\nHost: a.test\r\n${framing}\r\nConnection: close\r\n\r\n${passed}`,
    ]);
    assert.doesNotMatch(JSON.stringify(r.logged), /secret/);
  }
});

Deno.test("a malformed, ambiguous or endless head is refused before any dial", async () => {
  const r = rig(["a.test"]);
  const heads = [
    "Content-Length: 1\r\nTransfer-Encoding: chunked",
    "Content-Length: 1\r\nContent-Length: 2",
    "Content-Length: +1",
    "Content-Length : 1",
    "Transfer-Encoding: gzip",
    "A: b\r\n folded",
    "A: b\rC: d",
    `A: ${"b".repeat(70_000)}`,
    "A: b\r\n".repeat(12_000),
  ];
  for (const head of heads) {
    const answer = await r.ask(`POST http://a.test/ HTTP/1.1\r\n${head}\r\n\r\n`);
    assert.match(answer, /^HTTP\/1.1 (400|431) /, head.slice(0, 50));
  }
  assert.match(await r.ask("GET / HTTP/1.1\r\nHost: a.test\r\n\r\n"), /this is a proxy/);
  const bind = socks([3, 6, ...Buffer.from("a.test")], 80, 2);
  assert.equal((await r.ask(bind)).charCodeAt(3), 7);
  assert.deepEqual(r.dialled, []);
});

Deno.test("a silent client or server is given up, and closing ends tunnels", async () => {
  const slow = rig(["a.test"], { handshakeMs: 20 });
  assert.equal(await slow.ask("CONN", { silent: true }), "");
  const stuck = rig(["a.test"], { handshakeMs: 20, resolve: () => new Promise(() => {}) });
  assert.match(await stuck.ask(REQUESTS.connect("a.test")), / 502 [^]*timed out/);
  const opened = Promise.withResolvers();
  const r = rig(["a.test"], { silent: true, log: opened.resolve });
  const tunnel = r.ask(REQUESTS.connect("a.test"), { silent: true });
  await opened.promise;
  r.egress.close();
  await Promise.all([tunnel, r.servers[0].closed]);
});

Deno.test("an upstream proxy gets allowed requests and its password, and NO_PROXY holds", async () => {
  const through = async (variables, request = REQUESTS.connect("x.a.test"), answer = OK) => {
    const r = rig(["*.a.test", PUBLIC], { variables, answer });
    return { ...r, answer: await r.ask(request) };
  };
  const HTTPS_PROXY = "me:p%40ss@corp.test:3128";
  const used = await through({ HTTPS_PROXY, NO_PROXY: "xa.test,a.test:80" });
  assert.deepEqual([used.resolved, used.dialled], [[], ["corp.test 3128"]]);
  assert.match(
    used.servers[0].received,
    RegExp(`^CONNECT x.a.test:443 [^]*Basic ${btoa("me:p@ss")}`),
  );
  assert.deepEqual((await through({ HTTPS_PROXY }, REQUESTS.connect("b.test"))).dialled, []);
  for (const no_proxy of ["*", "z, A.test", ".a.test", "*.a.test", "x.a.test:443"]) {
    assert.deepEqual((await through({ HTTPS_PROXY, no_proxy })).dialled, [`${PUBLIC} 443`]);
  }
  const ranged = await through({ HTTPS_PROXY, NO_PROXY: "93.0.0.0/8" }, REQUESTS.connect(PUBLIC));
  assert.deepEqual(ranged.dialled, [`${PUBLIC} 443`]);
  const refused = await through({ HTTPS_PROXY }, undefined, "HTTP/1.1 407 No\r\n\r\n");
  assert.match(refused.answer, / 502 [^]*corp.test:3128 failed: it answered 407/);
  const broken = await through({ HTTPS_PROXY: "ftp://me:p%40ss@corp.test" });
  assert.deepEqual([broken.dialled, /HTTPS_PROXY is not/.test(broken.answer)], [[], true]);
  assert.doesNotMatch(JSON.stringify([refused.answer, broken.answer, used.logged]), /p(@|%40)ss/);
  const granted = Buffer.from([5, 2, 1, 0, 5, 0, 0, 1, 0, 0, 0, 0, 0, 0]);
  const viaSocks = await through({ ALL_PROXY: "socks5h://u:p@corp.test" }, undefined, granted);
  assert.match(viaSocks.answer, /^HTTP\/1.1 200/);
  assert(viaSocks.servers[0].received.endsWith("\x01u\x01p\x05\x01\0\x03\x08x.a.test\x01\xbb"));
});

Deno.test("the log is private, and keeps two files", () => {
  const folder = Deno.makeTempDirSync();
  try {
    for (let port = 0; port < 14; port++) {
      logDecision({ workspace: "w".repeat(1 << 20), port }, folder);
    }
    const ports = (name) =>
      Deno.readTextFileSync(join(folder, name)).trim().split("\n").map((l) => JSON.parse(l).port);
    assert.deepEqual([ports("egress.1.jsonl"), ports("egress.jsonl")], [[8, 9, 10, 11], [12, 13]]);
    assert.equal(Deno.statSync(join(folder, "egress.jsonl")).mode & 0o777, 0o600);
  } finally {
    Deno.removeSync(folder, { recursive: true });
  }
});
