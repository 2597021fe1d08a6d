import { conformance } from "./suite.ts";

const label = "linux/broker";
conformance(label, { label });

// The plans of Debian 12 and Ubuntu 24.04, enforced by this kernel.
const OLDER = {
  2: "^(claims|files: an outside|trapped: no form)",
  4: "^(claims|sockets|processes|broker: (kill|another sandbox))",
};
for (const [abi, only] of Object.entries(OLDER)) {
  conformance(`${label} at ABI ${abi}`, { label, landlockAbi: Number(abi), only }, {
    users: ["ordinary"],
  });
}
