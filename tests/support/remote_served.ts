import { shellQuote } from "../../lib/base/shell_quote.ts";
import { startRelay } from "./relay.ts";
import { servedWorld } from "./served.ts";
import { startSshd } from "./sshd.ts";

/** A served world, and an sshd that it reaches through a relay. */
export async function remoteWorld(env = {}) {
  await using stack = new AsyncDisposableStack();
  const served = stack.use(await servedWorld({ form: "packed", env }));
  const { world } = served;
  const remote = stack.use(await startSshd(world));
  const relay = stack.use(await startRelay(remote.port));
  const OLLIE_SSH = `${remote.env.OLLIE_SSH} -p ${relay.port}`;
  const kept = stack.move();
  return {
    served,
    world,
    remote,
    relay,
    /** The running service has no OLLIE_SSH, so only a client's loan reaches the host. */
    ask: (args, more) => world.olliesrv(["ask", ...args], { env: { OLLIE_SSH, ...more } }),
    /** Gives the next service an OLLIE_SSH of its own. */
    async restart(signal) {
      await world.killService(signal);
      world.env.OLLIE_SSH = OLLIE_SSH;
      await served.start();
    },
    async session(name, pairs = "") {
      const toolsrv = shellQuote(remote.toolsrv);
      const place = `cwd=work host=${remote.host} toolsrv=${toolsrv}`;
      await served.client.writeFile("s/new", `${place} name=${name} ${pairs}\n`);
      await served.at(name).write("lend", JSON.stringify({ OLLIE_SSH }));
      return served.at(name);
    },
    [Symbol.asyncDispose]: () => kept.disposeAsync(),
  };
}
