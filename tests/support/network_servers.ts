/** A site with a repository and two registries, and a company's proxy, all on the loopback. */
import { hash } from "node:crypto";
import { createServer, request } from "node:http";
import { connect } from "node:net";
import { join } from "node:path";
import { attempt } from "../../lib/base/errors.ts";
import { mustRun, sharedFixture } from "./shared.ts";

/** Clients go round the proxy for 127.0.0.1, and not for this. */
export const SITE_ADDRESS = "127.0.0.2";
/** Only the company's proxy knows where this is. */
export const SITE_NAME = "site.test";
export const WHEEL = "tiny-1.0-py3-none-any.whl";

// Through any proxy, npm checks the certificate of a bare address against the name localhost.
const FILL = `set -e
key='-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2'
openssl req -x509 $key -subj /CN=test-ca -keyout ca.key -out ca.pem -addext keyUsage=keyCertSign
openssl req -x509 $key -subj /CN=site -keyout site.key -out site.pem -CA ca.pem -CAkey ca.key \\
  -addext basicConstraints=CA:FALSE -addext subjectAltName=DNS:${SITE_NAME},DNS:localhost,IP:${SITE_ADDRESS}
echo hello >hello
git init -q source; cp hello source; git -C source add hello
git -C source -c user.name=t -c user.email=t@site.test commit -qm hello
git clone -q --bare source repo.git; git -C repo.git update-server-info
mkdir package tiny-1.0.dist-info
echo '{"name":"tiny","version":"1.0.0"}' >package/package.json
echo 'module.exports = "hello"' >package/index.js
tar czf tiny.tgz package
echo 'print("hello")' >tiny.py
printf 'Metadata-Version: 2.1\\nName: tiny\\nVersion: 1.0\\n' >tiny-1.0.dist-info/METADATA
printf 'Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\n' >tiny-1.0.dist-info/WHEEL
touch tiny-1.0.dist-info/RECORD
mkdir -p example.org/tiny/@v example.org/tiny@v1.0.0
echo '{"Version":"v1.0.0"}' >example.org/tiny/@v/v1.0.0.info
echo 'module example.org/tiny' | tee example.org/tiny/@v/v1.0.0.mod >example.org/tiny@v1.0.0/go.mod
python3 -c 'import zipfile; zipfile.ZipFile("example.org/tiny/@v/v1.0.0.zip", "w").write("example.org/tiny@v1.0.0/go.mod")'
python3 -m zipfile -c ${WHEEL} tiny.py tiny-1.0.dist-info`;

/** `before` sees each request first, and may answer it. */
export async function startSite({ tls, before }) {
  const folder = await sharedFixture("site", (cwd) => mustRun("bash", ["-c", FILL], { cwd }));
  const text = (name) => Deno.readTextFileSync(join(folder, name));
  const keys = tls && { cert: text("site.pem"), key: text("site.key") };
  const options = { hostname: SITE_ADDRESS, port: 0, onListen() {}, ...keys };
  const server = Deno.serve(options, async (request) => {
    const answer = await before?.(request);
    if (answer) return answer;
    const { pathname, origin } = new URL(request.url);
    if (pathname === "/tiny") {
      const integrity = `sha512-${
        hash("sha512", Deno.readFileSync(join(folder, "tiny.tgz")), "base64")
      }`;
      const only = {
        name: "tiny",
        version: "1.0.0",
        dist: { tarball: `${origin}/tiny/-/tiny-1.0.0.tgz`, integrity },
      };
      return Response.json({ "dist-tags": { latest: "1.0.0" }, versions: { "1.0.0": only } });
    }
    if (pathname === "/simple/tiny/") {
      const headers = { "content-type": "text/html" };
      return new Response(`<!DOCTYPE html><a href="/${WHEEL}">${WHEEL}</a>`, { headers });
    }
    const file = attempt(() =>
      Deno.readFileSync(join(folder, pathname.replace("/-/tiny-1.0.0", "")))
    );
    return new Response(file, { status: file ? 200 : 404 });
  });
  const { port } = server.addr;
  return { port, ca: text("ca.pem"), [Symbol.asyncDispose]: () => server.shutdown() };
}

/** Wants a password, and takes every request to the site. */
export async function startCompanyProxy(sitePort) {
  const asked = [];
  const admits = ({ url, headers }) =>
    asked.push(url) && headers["proxy-authorization"] === `Basic ${btoa("me:p@ss")}`;
  const server = createServer((incoming, answer) => {
    if (!admits(incoming)) return answer.writeHead(407).end();
    const url = `http://${SITE_ADDRESS}:${sitePort}${new URL(incoming.url).pathname}`;
    request(url, { agent: false }, (got) => got.pipe(answer.writeHead(got.statusCode))).end();
  }).on("connect", (incoming, client) => {
    if (!admits(incoming)) return client.end("HTTP/1.1 407 Who\r\n\r\n");
    const site = connect(sitePort, SITE_ADDRESS);
    client.write("HTTP/1.1 200 OK\r\n\r\n");
    for (const [from, to] of [[client, site], [site, client]]) {
      from.on("error", () => to.destroy()).pipe(to);
    }
  });
  await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
  return {
    url: `http://me:p%40ss@127.0.0.1:${server.address().port}`,
    asked,
    [Symbol.dispose]: () => void server.close(),
  };
}
