import { dirname, resolve } from "node:path";
import { toBytes } from "../../../base/bytes.ts";
import { attempt } from "../../../base/errors.ts";
import { settlesWithin } from "../../../base/waiting.ts";
import { warn } from "../../../cli/output.ts";
import { namespaceFolder } from "../../../host/files/namespace.ts";
import { cacheFolder, configFolder, dataFolder } from "../../../host/files/paths.ts";
import { newToken } from "../../../host/files/token_file.ts";
import { spawnPiped, watchStderr } from "../../../host/processes/piped_child.ts";
import { selfCommand } from "../../../host/self.ts";
import type { Link } from "../link.ts";
import { childEnvironment } from "./environment.ts";

const START_MS = 60_000;
const EXIT_MS = 10_000;
const KEPT_STDERR_LENGTH = 2000;

interface Child {
  readonly socket: string;
  readonly token: string;
  /** Closes the parent-death pipe, and resolves once the child has exited. */
  end(): Promise<void>;
}

async function firstLine(stream: ReadableStream<Uint8Array>): Promise<string | undefined> {
  const decoder = new TextDecoder();
  let text = "";
  for await (const chunk of stream) {
    text += decoder.decode(chunk, { stream: true });
    if (text.includes("\n")) return text.slice(0, text.indexOf("\n"));
  }
  return undefined;
}

async function spawnToolsrv(): Promise<Deno.ChildProcess> {
  const { path, args, env } = await selfCommand("toolsrv", ["serve", "--token-file", "-"]);
  const artifacts = Deno.env.get("OLLIE_ARTIFACTS");
  // Paths are resolved here, since the child has a different working directory.
  return spawnPiped([path, ...args], {
    ...childEnvironment(Deno.env.toObject()),
    OLLIE_CFG_PATH: configFolder(),
    OLLIE_DATA_PATH: dataFolder(),
    OLLIE_CACHE_PATH: cacheFolder(),
    NAMESPACE: namespaceFolder(),
    ...artifacts && { OLLIE_ARTIFACTS: resolve(artifacts) },
    ...env,
  });
}

async function startChild(): Promise<Child> {
  const process = await spawnToolsrv();
  const token = newToken();
  const pipe = process.stdin.getWriter();
  pipe.write(toBytes(`${token}\n`)).catch(() => {});

  let stderrText = "";
  const ended = watchStderr(process, (text) => {
    stderrText = (stderrText + text).slice(-KEPT_STDERR_LENGTH);
    warn(text.trimEnd());
  });

  const announced = firstLine(process.stdout);
  const socket = await settlesWithin(announced, START_MS) ? await announced : undefined;
  const exited = process.status.then(() => {
    // A child that was killed leaves its socket and folder behind.
    if (socket) {
      for (const path of [socket, dirname(socket)]) attempt(() => Deno.removeSync(path));
    }
    return ended;
  });
  const end = async (): Promise<void> => {
    await pipe.close().catch(() => {});
    if (!await settlesWithin(exited, EXIT_MS)) attempt(() => process.kill("SIGKILL"));
    await exited;
  };
  if (socket) return { socket, token, end };
  await end();
  const { code, signal } = await exited;
  throw new Error(
    `toolsrv did not start: ${stderrText.trim() || `it ended with ${signal ?? code}`}`,
  );
}

/** Reaches a toolsrv that is this process's child, and replaces one that no longer answers. */
export class ChildLink implements Link {
  #child?: Child;

  async connect(): ReturnType<Link["connect"]> {
    const again = this.#child && await dial(this.#child).catch(() => undefined);
    if (again) return again;
    await this.close();
    this.#child = await startChild();
    return await dial(this.#child);
  }

  async close(): Promise<void> {
    const child = this.#child;
    this.#child = undefined;
    await child?.end();
  }
}

async function dial({ socket, token }: Child): ReturnType<Link["connect"]> {
  return { stream: await Deno.connect({ transport: "unix", path: socket }), token };
}
