import { join, resolve } from "node:path";
import { type Address, formatAddress } from "../../lib/9p/address.ts";
import { listen, serveListener } from "../../lib/9p/server/listener.ts";
import { attempt, messageOf, UsageError } from "../../lib/base/errors.ts";
import { VERSION } from "../../lib/base/version.ts";
import { warn } from "../../lib/cli/output.ts";
import {
  ensureNamespace,
  namespaceFolder,
  releaseNamespace,
} from "../../lib/host/files/namespace.ts";
import { dataFolder } from "../../lib/host/files/paths.ts";
import { ensureOwnFolder } from "../../lib/host/files/private_folder.ts";
import { ensureToken, readToken } from "../../lib/host/files/token_file.ts";
import { pruneCopies } from "../../lib/host/self_cache.ts";
import { openService } from "../tree/service_tree.ts";
import { namespaceSocket } from "./addresses.ts";
import { lockData } from "./lock.ts";

/** Late enough that pruning does not slow the first request. */
const PRUNE_AFTER_MS = 5000;

function log(line: string): void {
  warn(`${new Date().toISOString()} ${line}`);
}

function logFault(error: unknown): void {
  const stack = Deno.env.get("OLLIE_DEBUG") && error instanceof Error && error.stack;
  log(`error: ${stack || messageOf(error)}`);
}

/** Resolves at the first stop signal. A second exits at once, which the journals can survive. */
function stopSignal(): Promise<Deno.Signal> {
  const { promise, resolve } = Promise.withResolvers<Deno.Signal>();
  const signals: Deno.Signal[] = ["SIGTERM", "SIGINT"];
  // Handling SIGHUP would defeat nohup. Under nohup, stderr is not a terminal.
  if (Deno.stderr.isTerminal()) signals.push("SIGHUP");
  let seen = false;
  for (const signal of signals) {
    Deno.addSignalListener(signal, () => {
      // Repeats count only after 500 ms: a wrapper such as `deno task` forwards Ctrl-C again.
      if (seen) Deno.exit(1);
      Deno.unrefTimer(setTimeout(() => seen = true, 500));
      resolve(signal);
    });
  }
  return promise;
}

function tcpToken(addresses: Address[], given: string | undefined) {
  if (!addresses.some(({ transport }) => transport === "tcp")) {
    if (given === undefined) return undefined;
    throw new UsageError("--token-file guards TCP only; add --listen 'tcp!HOST!PORT', or drop it");
  }
  const file = given === undefined ? join(dataFolder(), "token") : resolve(given);
  return { file, token: given === undefined ? ensureToken(file) : readToken(file) };
}

/** Serves until a stop signal. With no `addresses`, listens on the namespace's socket. */
export async function runService(addresses: Address[], tokenFile?: string): Promise<void> {
  const stopped = stopSignal();
  ensureOwnFolder(dataFolder(), "data folder");
  using lock = await lockData(dataFolder());
  await using cleanup = new AsyncDisposableStack();
  const tcp = tcpToken(addresses, tokenFile);
  if (addresses.length === 0) {
    const namespace = namespaceFolder();
    ensureNamespace(namespace);
    cleanup.defer(() => releaseNamespace(namespace));
    addresses = [namespaceSocket(namespace)];
  }
  // Leave the starting directory, which may be a workspace or on a disk to be unmounted.
  Deno.chdir("/");

  const listeners: Deno.Listener[] = [];
  for (const address of addresses) {
    listeners.push(cleanup.adopt(await listen(address), (one) => attempt(() => one.close())));
  }
  const sockets = addresses.flatMap((address) => "path" in address ? [address.path] : []);
  const service = openService({ privatePaths: [...sockets, ...tcp ? [tcp.file] : []] });
  cleanup.defer(() => service.close());

  const bound = listeners.map((listener) => {
    const auth = listener.addr.transport === "tcp" && tcp
      ? { token: tcp.token, acceptAname: true }
      : undefined;
    const server = serveListener(listener, service.root, { auth, onError: logFault });
    cleanup.defer(() => server.close());
    return formatAddress(server.address);
  });
  // An unhandled rejection in one session must not end the others.
  addEventListener("unhandledrejection", (event) => {
    event.preventDefault();
    logFault(event.reason);
  });
  lock.announce(bound, tcp?.file);
  log(`olliesrv ${VERSION}, process ${Deno.pid}, listens on ${bound.join(" ")}`);
  Deno.unrefTimer(setTimeout(() => attempt(pruneCopies), PRUNE_AFTER_MS));

  log(`stopping on ${await stopped}`);
  lock.announce([]);
}
