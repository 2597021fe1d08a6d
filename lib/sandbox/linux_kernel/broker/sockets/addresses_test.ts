import assert from "node:assert/strict";
import * as fc from "fast-check";
import ipaddr from "ipaddr.js";
import { E, Failure, unlessFailed } from "../calls/errors.ts";
import {
  checkConnect,
  checkListen,
  endpointOf,
  hostOf,
  privateName,
  unixAddress,
  unixNameOf,
} from "./addresses.ts";
import { readListeners } from "./tcp_listeners.ts";

const at = (host, port) => ({
  host: hostOf(Uint8Array.from(ipaddr.parse(host).toByteArray())),
  port,
});
const [OWN, FOREIGN] = [1n, 2n];
const LISTENERS = [
  ["127.0.0.1", 1000, OWN],
  ["::", 1001, OWN],
  ["0.0.0.0", 1002, OWN],
  ["127.0.0.11", 53, OWN],
  ["127.0.0.1", 2000, FOREIGN],
  ["127.0.0.2", 2001, OWN],
  ["0.0.0.0", 2001, FOREIGN],
  ["127.0.0.1", 2002, OWN],
  ["::", 2002, FOREIGN],
  ["127.0.0.1", 2003, OWN],
  ["192.0.2.1", 2003, FOREIGN],
].map(([host, port, cookie]) => ({ ...at(host, port), cookie }));
const loopback = { ports: [3128], own: new Set([OWN]), listeners: () => LISTENERS };

function outcome(check, host, port) {
  try {
    check(at(host, port), loopback);
    return "ok";
  } catch (error) {
    return Object.keys(E).find((name) => E[name] === error.errno);
  }
}

Deno.test("a connection goes only to an allowed port of localhost, or where only tools listen", () => {
  for (
    const [host, port, expected] of [
      ["127.0.0.1", 3128, "ok"],
      ["::1", 3128, "ok"],
      ["::ffff:127.0.0.1", 3128, "ok"],
      ["127.0.0.2", 3128, "CONNREFUSED"],
      ["192.0.2.1", 3128, "NETUNREACH"],
      ["127.0.0.1", 1000, "ok"],
      ["0.0.0.0", 1000, "ok"],
      ["::1", 1000, "CONNREFUSED"],
      ["127.0.0.9", 1001, "ok"],
      ["::", 1001, "ok"],
      ["192.0.2.1", 1002, "NETUNREACH"],
      ["7f00::1", 1001, "NETUNREACH"],
      ["127.0.0.11", 53, "CONNREFUSED"],
      ["127.0.0.1", 2000, "CONNREFUSED"],
      ["::ffff:0.0.0.0", 2000, "CONNREFUSED"],
      ["127.0.0.2", 2001, "CONNREFUSED"],
      ["127.0.0.1", 2002, "CONNREFUSED"],
      ["127.0.0.1", 2003, "ok"],
      ["127.0.0.1", 9, "CONNREFUSED"],
    ]
  ) assert.equal(outcome(checkConnect, host, port), expected, `${host} ${port}`);
});

Deno.test("a tool cannot listen where it would take the clients of a server outside", () => {
  for (
    const [host, port, expected] of [
      ["127.0.0.1", 1000, "ok"],
      ["127.0.0.2", 2000, "ok"],
      ["::1", 2001, "ok"],
      ["127.0.0.1", 2000, "ADDRINUSE"],
      ["0.0.0.0", 2000, "ADDRINUSE"],
      ["::", 2000, "ADDRINUSE"],
      ["127.0.0.7", 2001, "ADDRINUSE"],
    ]
  ) assert.equal(outcome(checkListen, host, port), expected, `${host} ${port}`);
});

const addresses = fc.tuple(
  fc.constantFrom(0, 1, 2, 10),
  fc.uint8Array({ maxLength: 126, size: "max" }),
)
  .map(([family, rest]) => Uint8Array.of(family, 0, ...rest));

Deno.test("any bytes are an address that reads back the same, or a refusal", () => {
  fc.assert(
    fc.property(addresses, fc.constantFrom(2, 10), (bytes, family) => {
      const endpoint = unlessFailed(() => endpointOf(bytes, family));
      assert.equal(!!endpoint, bytes[0] === family && bytes.length >= (family === 2 ? 8 : 24));
      if (endpoint) assert.match(endpoint.host, /^([\da-f]{8}|[\da-f]{32})$/);
      const name = unlessFailed(() => unixNameOf(bytes));
      if (name !== undefined) {
        assert.deepEqual(unixAddress(name), bytes.subarray(0, name.length + 2));
      }
    }),
    { seed: 1, numRuns: 2000 },
  );
});

Deno.test("every abstract name becomes the sandbox's own, once", () => {
  const prefix = "\0own/";
  fc.assert(
    fc.property(
      fc.string({ unit: fc.constantFrom("\0", "a", "own/"), maxLength: 107, size: "max" }),
      (rest) => {
        const name = privateName(`\0${rest}`, prefix);
        assert(name.startsWith(prefix));
        assert.equal(privateName(name, prefix), name);
      },
    ),
  );
  assert.equal(privateName("\0a".padEnd(108, "\0"), prefix).length, 108);
  assert.throws(() => unixAddress(privateName("\0".padEnd(108, "a"), prefix)), Failure);
});

Deno.test("a list of listeners that is cut or damaged is refused, and never taken for whole", () => {
  const message = (type, body) =>
    Uint8Array.of(16 + body.length, 0, 0, 0, type, ...Array(11).fill(0), ...body);
  const socket = new Uint8Array(72);
  socket.set([2, 10, 0, 0, 0x1f, 0x90, 0, 0, 127, 0, 0, 1]);
  socket[44] = 9;
  const whole = Uint8Array.of(...message(20, socket), ...message(3, [0, 0, 0, 0]));
  const found = [];
  assert(readListeners(whole, found));
  assert.deepEqual(found, [{ ...at("127.0.0.1", 8080), cookie: 9n }]);
  for (const type of [2, 3]) {
    assert.throws(() => readListeners(message(type, [254, 255, 255, 255]), []), Failure);
  }
  fc.assert(
    fc.property(
      fc.nat(whole.length - 1),
      fc.nat(whole.length - 1),
      fc.nat(255),
      (end, index, byte) => {
        assert(!unlessFailed(() => readListeners(whole.slice(0, end), [])));
        unlessFailed(() => readListeners(whole.with(index, byte), []));
      },
    ),
    { seed: 1, numRuns: 2000 },
  );
});
