import { conformance } from "./suite.ts";

const label = "linux/landlock";
conformance(label, { label });

// The plans of Ubuntu 22.04, Debian 12 and Ubuntu 24.04, enforced by this kernel.
for (const landlockAbi of [1, 2, 4]) {
  const target = { label, landlockAbi, only: "^(claims|files|sockets)" };
  conformance(`${label} at ABI ${landlockAbi}`, target, { users: ["ordinary"] });
}
