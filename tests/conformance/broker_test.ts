import { conformance } from "./suite.ts";

const label = "linux/broker";
conformance(label, { label });

// The plans of Debian 12 and Ubuntu 24.04, enforced by this kernel.
for (const landlockAbi of [2, 4]) {
  const target = { label, landlockAbi, only: "^(claims|files|sockets|processes|trapped)" };
  conformance(`${label} at ABI ${landlockAbi}`, target, { users: ["ordinary"] });
}
