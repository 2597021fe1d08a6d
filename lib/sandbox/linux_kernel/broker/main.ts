/**
 * The broker is the parent of a sandbox on a host with no user namespaces. Seccomp hands it the
 * tools' calls that Landlock cannot judge, and it makes them or refuses them. Once it is gone,
 * those calls fail. It serves from one poll loop, so no call of a tool overtakes another.
 */
import { messageOf } from "../../../base/errors.ts";
import { libc, POLLIN, SIGKILL } from "../../../host/ffi/libc.ts";
import { killDescendants } from "../../../host/processes/process_tree.ts";
import { exitCodeOf } from "../../../host/processes/spawn.ts";
import { LinkClosed, receive, send } from "../../guest/stdio.ts";
import { enterLimits } from "../helper/limits.ts";
import type { BrokerPlan } from "../plan/helper_plan.ts";
import { Broker } from "./broker.ts";
import { Failure } from "./calls/errors.ts";
import { close, system } from "./calls/kernel.ts";
import { Listener } from "./calls/listener.ts";
import { probe } from "./probe.ts";
import { startGuest } from "./start.ts";

/** Serves until the guest ends, or toolsrv closes the link. */
function serve(broker: Broker, listener: Listener): void {
  // The link is watched only for its end, which poll reports unasked.
  const watched = Int32Array.of(
    listener.fd,
    POLLIN,
    system("pidfd_open", broker.guest, 0),
    POLLIN,
    0,
    0,
  );
  const events = new Int16Array(watched.buffer);
  for (;;) {
    const wait = Math.min(listener.retryWaiting(), broker.sockets.held.sweepIfDue());
    if (libc().poll(watched, 3, wait === Infinity ? -1 : Math.ceil(wait)) <= 0) continue;
    if (events[7] || events[11] || events[3] !== POLLIN) return;
    listener.serveNext();
  }
}

/** Ends the tools, and then ends as the guest did. */
function finish(guest: number): never {
  killDescendants(() => true);
  const status = new Int32Array(1);
  libc().waitpid(guest, status, 0);
  const code = exitCodeOf(status[0]!);
  if (code === 128 + SIGKILL) libc().kill(Deno.pid, SIGKILL);
  Deno.exit(code);
}

async function start(plan: BrokerPlan): Promise<[Broker, number]> {
  enterLimits(plan.limits);
  const broker = new Broker(plan);
  const { guest, listener } = await startGuest(plan);
  broker.guest = guest;
  return [broker, listener];
}

const describe = (error: unknown): string =>
  error instanceof Failure
    ? `the broker's start failed with errno ${error.errno}`
    : messageOf(error);

if (Deno.args.includes("probe")) {
  try {
    probe();
  } catch (error) {
    console.error(describe(error));
    Deno.exit(1);
  }
  Deno.exit(0);
}

const [broker, listener] = await Promise.try(() => start(receive().header as BrokerPlan)).catch(
  (error) => {
    if (!(error instanceof LinkClosed)) send({ op: "refused", message: describe(error) });
    Deno.exit(125);
  },
);
// toolsrv must read the end of the link as soon as the guest is gone.
close(1);
try {
  if (listener >= 0) serve(broker, new Listener(listener, (call) => broker.serve(call)));
} catch (error) {
  console.error(`its broker failed: ${describe(error)}`);
}
finish(broker.guest);
