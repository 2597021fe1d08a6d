/** The site behind a login: with git's own server, and endpoints that give a secret back. */
import { Buffer } from "node:buffer";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { brotliCompressSync, deflateSync, gzipSync } from "node:zlib";
import { SITE_ADDRESS, SITE_NAME, startCompanyProxy, startSite } from "./network_servers.ts";

export const TOKEN = "real-7Hq2/x+9Lm4Zp";
const PACKERS = { gzip: gzipSync, deflate: deflateSync, br: brotliCompressSync, zstd: Buffer.from };

export function tokenOf({ headers }) {
  const [scheme, text = ""] = headers.get("authorization")?.split(" ") ?? [];
  return scheme === "Basic" ? atob(text).replace(/^[^:]*:/, "") : text;
}

async function gitServer(request, root) {
  const { pathname, search } = new URL(request.url);
  const header = (name) => request.headers.get(name) ?? "";
  const child = new Deno.Command("git", {
    args: ["-c", "safe.directory=*", "http-backend"],
    stdin: "piped",
    stdout: "piped",
    env: {
      ...{ GIT_PROJECT_ROOT: root, GIT_HTTP_EXPORT_ALL: "1", REMOTE_USER: "me" },
      ...{
        REQUEST_METHOD: request.method,
        PATH_INFO: pathname.slice(4),
        QUERY_STRING: search.slice(1),
      },
      ...{ CONTENT_TYPE: header("content-type"), GIT_PROTOCOL: header("git-protocol") },
      HTTP_CONTENT_ENCODING: header("content-encoding"),
    },
  }).spawn();
  const fed = (request.body ?? new Blob().stream()).pipeTo(child.stdin).catch(() => {});
  const output = Buffer.from((await child.output()).stdout);
  await fed;
  const end = output.indexOf("\r\n\r\n");
  const headers = new Headers(
    output.toString("latin1", 0, end).split("\r\n").map((line) => line.split(": ")),
  );
  return new Response(output.subarray(end + 4), {
    headers,
    status: parseInt(headers.get("status") ?? "200"),
  });
}

function echo(request, how) {
  const token = tokenOf(request);
  const text = `${request.headers.get("authorization")} ${token} ${encodeURIComponent(token)}\n`;
  if (PACKERS[how]) {
    return new Response(PACKERS[how](text), { headers: { "content-encoding": how } });
  }
  if (how === "large") {
    return new Response(`${"x".repeat(300_000)}\n${text}`, {
      headers: { "cache-control": "no-transform" },
    });
  }
  if (how !== "split") return new Response(text, { headers: { "x-echo": text.trim() } });
  return new Response(ReadableStream.from((async function* () {
    for (const byte of Buffer.from(text)) yield await delay(1, Uint8Array.of(byte));
  })()));
}

/**
 * `world`'s programs reach it as `name` through a company's proxy, with `env`, or directly as
 * `address`. It takes `token` alone, and `seen` gets a line for each request.
 */
export async function startForge(world) {
  const stalled = Promise.withResolvers();
  const forge = {
    token: TOKEN,
    seen: [],
    repositories: join(world.root, "forge"),
    release: stalled.resolve,
  };
  async function before(request) {
    const { pathname, searchParams } = new URL(request.url);
    forge.seen.push(`${request.method} ${request.url} ${tokenOf(request)}`);
    if (tokenOf(request) !== forge.token) {
      return new Response("who?\n", {
        status: 401,
        headers: { "www-authenticate": 'Basic realm="forge"' },
      });
    }
    if (pathname.startsWith("/git/")) return await gitServer(request, forge.repositories);
    if (pathname.startsWith("/echo/")) return echo(request, pathname.slice(6));
    if (pathname === "/away") {
      return Response.redirect(`${searchParams.get("to")}?t=${encodeURIComponent(forge.token)}`);
    }
    if (pathname !== "/stall") return undefined;
    await stalled.promise;
    let size = 0;
    for await (const piece of request.body) size += piece.length;
    return new Response(`${size}\n`);
  }
  const site = await startSite({ tls: true, before });
  const company = await startCompanyProxy(site.port);
  return Object.assign(forge, {
    name: `${SITE_NAME}:${site.port}`,
    address: `${SITE_ADDRESS}:${site.port}`,
    env: { HTTPS_PROXY: company.url, SSL_CERT_FILE: world.write(`${world.root}/ca.pem`, site.ca) },
    async [Symbol.asyncDispose]() {
      stalled.resolve();
      company[Symbol.dispose]();
      await site[Symbol.asyncDispose]();
    },
  });
}

/** The files below `folders` that hold `value`. */
export async function filesHolding(world, value, ...folders) {
  const { stdout } = await world.runCommand([
    "grep",
    "-rlsF",
    "-D",
    "skip",
    "-e",
    value,
    ...folders,
  ]);
  return stdout.split("\n").filter(Boolean);
}
