import assert from "node:assert/strict";
import { shellQuote } from "../../lib/base/shell_quote.ts";
import { programs, testWith } from "../support/need.ts";
import { createWorld } from "../support/world.ts";

const NEEDS = [programs("git", "bash"), Deno.build.os !== "linux" && "needs Linux's tiers"];

for (const tier of ["linux/namespaces", "linux/broker", "linux/landlock"]) {
  testWith(NEEDS, `why agrees with the real sandbox on ${tier}`, async (t) => {
    await using world = await createWorld();
    await world.runCommand(["git", "init", "-q"]);
    for (const name of ["plain", "secret", "locked"]) world.write(name, "x");
    const diary = world.write(`${world.home}/diary`, "x");
    const shared = world.write(`${world.root}/shared/file`, "x");
    const own = world.write(`${world.config}/env`, "");
    Deno.symlinkSync(diary, `${world.workspace}/link`);
    const text = `hide: [secret]\nprotect: [locked, later]\nread: [${world.root}/shared]\n`;
    const policy = world.write(`${world.root}/policy.yaml`, text);
    const flags = ["--substrate", tier, "--policy", policy, "--accept", "hide,protect"];
    const why = (...words) => world.toolsrv(["why", ...flags, ...words]);
    const [hides, holds] = [tier === "linux/namespaces", tier !== "linux/landlock"];

    await t.step("on paths", async () => {
      const cases = [
        ["write", "plain", true, /the workspace/],
        ["read", "secret", !hides, /hide list/],
        ["write", "locked", !holds, /protect list/],
        [
          "write",
          "later",
          hides || !holds,
          hides ? /once it exists/ : holds ? /protect list/ : /cannot hold/,
        ],
        ["write", ".git/config", !holds, /git later runs/],
        ["read", "link", false, /home directory.*pass --read .*diary/s],
        ["write", shared, false, /read-only.*pass --write /s],
        ["read", own, false, /Ollie's own.*No policy can/s],
      ];
      const answers = await Promise.all(cases.map(([action, path]) => why(action, path)));
      const script = cases.map(([action, path]) =>
        `(${action === "read" ? "cat" : "echo >>"} ${shellQuote(path)}) >/dev/null 2>&1; echo $?`
      ).join("\n");
      const real = await world.toolsrv(["run", ...flags, "--", "bash", "-c", script]);
      const codes = real.stdout.split("\n");
      cases.forEach(([action, path, allowed, reason], index) => {
        const { code, stdout, stderr } = answers[index];
        assert.equal(code, allowed ? 0 : 1, stdout + stderr);
        assert.match(stdout, reason);
        assert.equal(codes[index], allowed ? "0" : "1", `${action} ${path}: ${real.stderr}`);
      });
    });

    await t.step("the change that it names is enough", async () => {
      const { change } = JSON.parse((await why("--json", "write", `${world.home}/diary`)).stdout);
      const added = /^pass (\S+) (.*)$/.exec(change).slice(1);
      const ran = await world.toolsrv([
        "run",
        ...flags,
        ...added,
        "--",
        "bash",
        "-c",
        "echo y > link",
      ]);
      assert.equal(world.read(diary), "y\n", ran.stderr);
    });

    await t.step("on connections", async () => {
      using listener = Deno.listen({ hostname: "127.0.0.1", port: 0 });
      const { port } = listener.addr;
      const dial = ["--", "bash", "-c", `exec 3<>/dev/tcp/127.0.0.1/${port}`];
      for (const more of [[], ["--allow", `127.0.0.1:${port}`, "--accept", "network"]]) {
        const [said, done] = await Promise.all([
          why(...more, "connect", `127.0.0.1:${port}`),
          world.toolsrv(["run", ...flags, ...more, ...dial]),
        ]);
        const wanted = more.length > 0 ? 0 : 1;
        assert.deepEqual([said.code, done.code], [wanted, wanted], said.stdout + done.stderr);
      }
      const listed = await why("--allow", "*.a.test", "connect", "https://b.a.test/x");
      assert.equal(listed.code, holds ? 0 : 125, listed.stderr);
    });
  });
}
