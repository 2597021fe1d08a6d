import { conformance } from "./suite.ts";

const label = "linux/namespaces";
conformance(label, { label });

// With no Landlock at all, and with Ubuntu 24.04's, the mounts must do the work.
for (const landlockAbi of [0, 4]) {
  const target = { label, landlockAbi, only: "^(claims|files|sockets|guards)" };
  conformance(`${label} at ABI ${landlockAbi}`, target, { users: ["ordinary"] });
}
