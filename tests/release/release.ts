import { join } from "node:path";
import { attempt } from "../../lib/base/errors.ts";
import { CHECKOUT, mustRun, sharedFixture } from "../support/shared.ts";

export const INSTALL_SCRIPT = join(CHECKOUT, "deploy/install.sh");

/** The folder of this run's packed files for every target. */
export function allBuiltFiles() {
  const build = ["task", "build", "--all", "--form", "packed", "--out"];
  return sharedFixture(
    "dist-all",
    (folder) => mustRun(Deno.execPath(), [...build, folder], { cwd: CHECKOUT }),
  );
}

/** Serves `folder` on loopback. A file whose name starts with `cut` breaks off half way. */
export function serveFolder(folder, { cut } = {}) {
  const listener = Deno.listen({ hostname: "127.0.0.1", port: 0 });
  async function answer(connection) {
    const request = new Uint8Array(4096);
    await connection.read(request);
    const name = new TextDecoder().decode(request).split(" ")[1].slice(1);
    const body = attempt(() => Deno.readFileSync(join(folder, name)));
    const head = `HTTP/1.0 ${body ? "200 OK" : "404 Not Found"}\r\n` +
      `Content-Length: ${body?.length ?? 0}\r\n\r\n`;
    const sent = cut && name.startsWith(cut) ? body.subarray(0, body.length >> 1) : body;
    await new Blob([head, sent ?? ""]).stream().pipeTo(connection.writable);
  }
  const served = (async () => {
    for await (const connection of listener) await answer(connection).catch(() => {});
  })();
  return {
    url: `http://127.0.0.1:${listener.addr.port}`,
    [Symbol.asyncDispose]() {
      listener.close();
      return served;
    },
  };
}
