import assert from "node:assert/strict";
import { dirname } from "node:path";
import { userDenoDir } from "../../lib/host/self.ts";
import { conformance } from "../conformance/suite.ts";
import { needsDocker, startDocker } from "../support/docker.ts";
import { findProgram, programs, testWith } from "../support/need.ts";
import { IMAGE } from "../support/podman.ts";
import { builtFiles, CHECKOUT } from "../support/shared.ts";
import { createWorld, USERS } from "../support/world.ts";

const label = "oci/runc";
// Podman's run has every case. These are the ones where an engine's options make the difference.
const only =
  "^(claims|deliveries: a drive is|egress: (beside|each)|execs: every temp|files: (the home|an outside)|guards: a (protected|hidden) path, and|lifecycle: freeze|limits: (memory|filling)|processes: (no cap|a killed)|terminal)";
conformance(`${label} under Docker`, { label, policy: { image: IMAGE }, only }, {
  users: ["root"],
  lacks: needsDocker(),
  prepare: startDocker,
});

testWith(
  [...needsDocker(), programs("npm", "python3", "openssl")],
  "Docker as it comes",
  async (t) => {
    await using world = await createWorld({ form: "packed" });
    await using engine = await startDocker(world);

    await t.step("an image that it lacks gets one line: pull it", async () => {
      const policy = world.write("policy.yaml", "image: localhost/absent\n");
      const { code, stderr } = await world.toolsrv(["run", "--policy", policy, "true"]);
      assert.equal(code, 125);
      assert.match(
        stderr,
        /^toolsrv: the image localhost\/absent is not on this host; run: .* pull localhost\/absent\n$/,
      );
    });

    // The container borrows this host's programs. Its profile, capabilities and /proc are Docker's.
    const [dist, npm] = [await builtFiles("packed"), dirname(findProgram("npm"))];
    const lent = new Set([
      "/usr",
      "/etc/ssl",
      "/etc/alternatives",
      dirname(npm),
      Deno.execPath(),
      CHECKOUT,
      dist,
    ]);
    for (const user of USERS) {
      await t.step(`inside, an agent does a whole job with no --accept, as ${user}`, async () => {
        const output = await engine.docker(
          ...[
            "run",
            "--rm",
            "--ulimit=nofile=4096",
            "--ulimit=nproc=4096",
            `--env=PATH=${npm}:/usr/bin`,
          ],
          ...[...lent].map((path) => `--volume=${path}:${path}:ro`),
          `--volume=${userDenoDir()}/npm:/root/.cache/deno/npm:ro`,
          ...[IMAGE, "sh", "-c", 'chmod 1777 /tmp; exec "$@"', "-"],
          ...[Deno.execPath(), "run", "-A", `${import.meta.dirname}/job_inside.ts`, dist, user],
        );
        assert.match(output, /linux\/broker/);
      });
    }
  },
);
