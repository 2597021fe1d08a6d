import { localToolHost } from "../../lib/toolclient/hosts.ts";

/** A real toolsrv whose folders are those of `world`. It borrows this process's environment. */
export function localHostIn(world) {
  const before = Deno.env.toObject();
  for (const [name, value] of Object.entries(world.env)) if (value) Deno.env.set(name, value);
  const host = localToolHost();
  return {
    sandbox: (key, cwd, policy = {}) =>
      host.sandbox(key, { cwd, policy }, () => ({ env: {}, privatePaths: [] })),
    async [Symbol.asyncDispose]() {
      await host.close();
      for (const name of Object.keys(world.env)) {
        name in before ? Deno.env.set(name, before[name]) : Deno.env.delete(name);
      }
    },
  };
}
