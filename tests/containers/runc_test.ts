import { IMAGE, needsPodman, startPodman } from "../support/podman.ts";
import { IS_ROOT, USERS } from "../support/world.ts";
import { conformance } from "../conformance/suite.ts";

const label = "oci/runc";
const target = { label, policy: { image: IMAGE } };
const options = { lacks: needsPodman("runc"), prepare: startPodman };
conformance(label, target, { ...options, users: USERS.slice(0, 1) });

// An ordinary user's own run covers rootless Podman in full. Root's adds the cases that differ for
// a user with no subordinate ids.
if (IS_ROOT) {
  const only = "^(claims|execs: (heredocs|every temp))";
  conformance(`rootless ${label}`, { ...target, only }, { ...options, users: ["ordinary"] });
}
