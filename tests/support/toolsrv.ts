import assert from "node:assert/strict";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { Readable } from "node:stream";
import { attempt } from "../../lib/base/errors.ts";
import { linkedToolHost } from "../../lib/toolclient/tool_host.ts";

export const ALL = { offset: 0, maxBytes: 1 << 20 };
export const NOW = { ...ALL, waitMs: 0 };

export const text = (bytes) => new TextDecoder().decode(bytes);
export const bytes = (string) => new TextEncoder().encode(string);

/** A shell command that waits for the test to create `file` in the workspace. */
export const gate = (file) => `until [ -e ${file} ]; do sleep 0.02; done`;

/** Returns a function that gives the next line of `stream`. */
export function lineReader(stream) {
  const lines = createInterface({ input: Readable.fromWeb(stream) })[Symbol.asyncIterator]();
  return async () => (await lines.next()).value;
}

/**
 * A stand-alone toolsrv in `world`, and a client of it. `restart` puts another behind the same
 * client, `drop` cuts the client's connections, and `prefix` is a command to start it through.
 */
export async function startToolsrv(world, { name = "tools", flags = [], prefix = [] } = {}) {
  const folder = join(world.root, name);
  Deno.mkdirSync(folder, { mode: 0o700 });
  if (world.uid !== Deno.uid()) Deno.chownSync(folder, world.uid, null);
  const [socket, tokenFile] = [join(folder, "socket"), join(folder, "token")];
  const connections = [];
  let process;

  async function start() {
    const serve = ["serve", "--socket", socket, "--token-file", tokenFile, ...flags];
    process = world.spawnCommand([...prefix, ...world.command("toolsrv"), ...serve], {
      stderr: "inherit",
    });
    assert.equal(await lineReader(process.stdout)(), socket);
  }
  async function end(signal) {
    attempt(() => process.kill(signal));
    return await process.status;
  }
  let ready = start();
  await ready;

  const token = Deno.readTextFileSync(tokenFile).trim();
  const dial = () => Deno.connect({ transport: "unix", path: socket });
  const client = (offered = token) =>
    linkedToolHost({
      async connect() {
        await ready;
        connections.push(await dial());
        return { stream: connections.at(-1), token: offered };
      },
      close: () => Promise.resolve(),
    });
  const host = client();

  return {
    socket,
    tokenFile,
    token,
    host,
    client,
    dial,
    end,
    exited: () => process.status,
    signal: (signal) => process.kill(signal),
    pid: () => process.pid,
    restart: (signal) => ready = end(signal).then(start),
    drop: () => connections.splice(0).forEach((connection) => attempt(() => connection.close())),
    sandbox: (key, request = {}) =>
      host.sandbox(key, { cwd: world.workspace, policy: {}, ...request }, () => ({
        env: { PATH: "/usr/bin:/bin" },
        privatePaths: [],
      })),
    async [Symbol.asyncDispose]() {
      await host.close();
      await end("SIGTERM");
    },
  };
}
