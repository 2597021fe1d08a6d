/** Opens a remote sandbox's published ports on this machine's loopback. */
import { attempt } from "../base/errors.ts";
import { readEach, type Socket, writeAll } from "../base/sockets.ts";
import { publishPort } from "../policy/network.ts";
import type { SandboxClient } from "./sandbox_client.ts";
import type { ToolHost } from "./tool_host.ts";

async function forward(client: Socket, sandbox: SandboxClient, port: number): Promise<void> {
  const broken = Promise.withResolvers<void>();
  const server = await sandbox.dial(port, (data) => writeAll(client, data).catch(broken.resolve));
  server.exited.then(() => client.closeWrite()).catch(broken.resolve);
  readEach(client, (data) => server.write(data)).then(() => server.endInput()).catch(
    broken.resolve,
  );
  await Promise.race([server.outputEnded, broken.promise]);
  attempt(() => client.close());
  await server.killTree();
}

/** Opens each sandbox's ports at its first command, and closes them when it is stopped. */
export function withLocalPorts(host: ToolHost): ToolHost {
  const published = new Map<string, Deno.Listener[]>();
  const withdraw = (key: string): void => {
    for (const listener of published.get(key) ?? []) listener.close();
    published.delete(key);
  };

  const sandbox: ToolHost["sandbox"] = (key, request, context) => {
    const remote = host.sandbox(key, request, context);
    const ports = new Set(request.policy.ports?.publish);
    if (ports.size === 0) return remote;
    function publish(): void {
      if (published.has(key)) return;
      const listeners: Deno.Listener[] = [];
      published.set(key, listeners);
      try {
        for (const port of ports) {
          listeners.push(publishPort(port, (client) => forward(client, remote, port)));
        }
      } catch (error) {
        withdraw(key);
        throw error;
      }
    }
    const after = <Args extends unknown[], Result>(
      first: () => void,
      call: (...args: Args) => Promise<Result>,
    ) =>
    (...args: Args): Promise<Result> => Promise.try(first).then(() => call(...args));
    return {
      ...remote,
      describe: after(publish, remote.describe),
      exec: after(publish, remote.exec),
      spawn: after(publish, remote.spawn),
      attach: after(publish, remote.attach),
      stop: after(() => withdraw(key), remote.stop),
      discard: after(() => withdraw(key), remote.discard),
    };
  };

  return {
    ...host,
    sandbox,
    close() {
      for (const key of published.keys()) withdraw(key);
      return host.close();
    },
  };
}
