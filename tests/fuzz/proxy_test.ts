/** The resolver and the dialer are fakes. Nothing here touches a network. */
import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import * as fc from "fast-check";
import { openEgress } from "../../toolsrv/egress/proxy.ts";
import { damaged, endSaying, fuzz } from "./fuzzing.ts";

const PUBLIC = "93.184.216.34";
const REQUESTS = ["a.test", "aa.test", "a.test.b.test"].flatMap((host) => [
  `CONNECT ${host}:443 HTTP/1.1\r\nHost: ${host}\r\n\r\nhello`,
  `GET http://${host}/a?b HTTP/1.1\r\nHost: b.test\r\nProxy-Authorization: x\r\n\r\n`,
  `PUT http://${host}:80/ HTTP/1.1\r\nContent-Length: 2\r\nAccept: */*\r\n\r\nhi`,
  `PUT http://${host}/ HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n2;x\r\nhi\r\n0\r\nA: b\r\n\r\n`,
  Buffer.from([5, 1, 0, 5, 1, 0, 3, host.length, ...Buffer.from(host), 1, 187]),
]);
const ANSWER = "HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nhi";

const exchange = fc.tuple(
  damaged(fc.constantFrom(...REQUESTS)),
  damaged(fc.constant(ANSWER)),
  fc.integer({ min: 1, max: 200 }),
);

Deno.test("fuzz: the proxy reaches only what is allowed, and forwards only sound heads", async () => {
  let forwarded = 0;
  await fuzz(800, exchange, async ([request, answer, step]) => {
    const [client, server] = [endSaying(request, step), endSaying(answer, step)];
    const [resolved, dialled] = [[], []];
    await openEgress({ allow: ["a.test"], workspace: "/work", proxyVariables: {} }, {
      resolve: (name) => Promise.resolve(resolved.push(name) && [PUBLIC]),
      dial: ({ host, port }) => Promise.resolve(dialled.push(`${host} ${port}`) && server),
      log() {},
    }).serve(client);
    assert.match(resolved.join(), /^(a\.test)?$/);
    assert.ok(["", `${PUBLIC} 80`, `${PUBLIC} 443`].includes(dialled.join()));
    assert.deepEqual([client.closed, server.closed], [true, dialled.length > 0]);
    const isTunnel = request[0] === 5 || /^CONNECT /.test(Buffer.from(request).toString());
    if (isTunnel || server.heard === "") return;
    forwarded++;
    const [start, ...fields] = server.heard.split("\r\n\r\n")[0].split("\r\n");
    assert.match(start, /^\S+ [^\0- ]+ HTTP\/1\.[01]$/);
    for (const field of fields) assert.match(field, /^(?!proxy-)[!-9;-~]+: [^\0\r\n]*$/i);
    const named = (name) => fields.filter((field) => name.test(field));
    assert.match(named(/^host:/i).join(), /^Host: a\.test\.?(:\d+)?$/i);
    assert.ok(named(/^(content-length|transfer-encoding):/i).length <= 1);
  });
  assert.ok(forwarded > 0);
});
