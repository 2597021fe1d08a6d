/**
 * The guest runs inside one sandbox. It starts the tools, and reads and writes their files.
 *
 * It is one synchronous poll loop. So it never needs a new thread, which a tool's fork bomb could
 * deny it, and no hop through a thread pool delays a command. It imports no `node:` module, each of
 * which costs milliseconds and megabytes.
 */
import { currentOs } from "../../../host/processes/os.ts";
import type { GuestRequest } from "../messages.ts";
import { LinkClosed, receive } from "../stdio.ts";
import { Guest } from "./guest.ts";
import { Poller } from "./poller.ts";

const os = currentOs();
os.forbidTracing();
os.adoptOrphans();

const poller = new Poller();
const guest = new Guest(poller);
poller.whenReadable(0, () => {
  const { header, body } = receive();
  guest.handle(header as GuestRequest, body);
});

try {
  for (;;) poller.pollOnce();
} catch (error) {
  if (!(error instanceof LinkClosed)) throw error;
} finally {
  // Stdin is also the parent-death pipe.
  guest.children.killAll();
}
