import { IMAGE, needsPodman, startPodman } from "../support/podman.ts";
import { USERS } from "../support/world.ts";
import { conformance } from "../conformance/suite.ts";

const label = "oci/runsc";
conformance(label, { label, policy: { image: IMAGE } }, {
  users: USERS.slice(0, 1),
  lacks: needsPodman("runsc"),
  prepare: startPodman,
});
