import type { EgressProxy } from "../../lib/sandbox/egress.ts";

/** Lets nothing through. */
export const egressProxy: EgressProxy = () => ({
  serve: (client) => Promise.resolve(client.close()),
  allow() {},
  takeDenials: () => [],
  close() {},
});
