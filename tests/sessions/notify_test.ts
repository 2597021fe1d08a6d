import assert from "node:assert/strict";
import { findHostProgram } from "../../lib/host/processes/programs.ts";
import { ProgramNotifier } from "../../olliesrv/session/notify/program_notifier.ts";
import { stepWith } from "../support/need.ts";
import { processes, uniqueSleep } from "../support/processes.ts";
import { servedWorld } from "../support/served.ts";
import { eventually } from "../support/world.ts";

const KEY = "sk-never-on-the-desktop-0123456789";

Deno.test("notifications", async (t) => {
  await using served = await servedWorld({ form: "packed", env: { OLLIE_OPENAI_KEY: KEY } });
  const { world, model } = served;
  const { root, workspace } = world;
  const script = (path, text) => world.write(path, `#!/bin/sh\n${text}\n`, 0o755);
  const record = `env > ${root}/env; printf '%s\\n' "$*" >> ${root}/shown`;
  const mine = script(`${root}/bin/mine`, record);
  const shown = () => world.read(`${root}/shown`)?.trimEnd().split("\n") ?? [];
  const logs = (pattern) =>
    eventually(
      `the log has ${pattern}`,
      () => pattern.test(world.read(`${root}/data/olliesrv.log`)),
    );
  const s = await served.session("work");
  async function restart(settings) {
    await world.killService("SIGTERM");
    world.write(`${world.config}/env`, settings.join("\n"), 0o600);
    await served.start();
  }
  async function notified(prompt) {
    const before = shown().length;
    await s.turn(prompt);
    return await eventually("it is shown", () => shown()[before]);
  }
  const always = (command) => restart(["OLLIE_NOTIFY_AFTER=0", `OLLIE_NOTIFY_COMMAND=${command}`]);

  await t.step("only a long turn is announced, and none when they are off", async () => {
    await always(mine);
    await s.turn("!exit 1");
    delete world.env.OLLIE_NOTIFY;
    await restart(["OLLIE_NOTIFY_AFTER=1h", `OLLIE_NOTIFY_COMMAND=${mine}`]);
    await s.turn("!exit 2");
    world.env.PATH = `${workspace}/bin:${root}/bin:${world.env.PATH}`;
    await always("mine --first");
    script("bin/mine", `touch ${root}/planted`);
    assert.match(
      await notified("!exit 3"),
      /^--first Ollie: work Failed after \d+ s: exit code 3$/,
    );
    assert.equal(shown().length, 1);
  });

  await t.step("the model's text stays text, and no key or workspace goes along", async () => {
    model.push(`$(touch ${root}/planted)\n${KEY}`, { status: 400, error: "no such thing" });
    assert.match(await notified("go"), /Done in \d+ s: \$\(touch \S+\) \[key\]$/);
    const env = world.read(`${root}/env`);
    assert(
      env.includes(`PATH=${root}/bin:`) && !env.includes(KEY) && !env.includes(workspace),
      env,
    );
    assert.match(await notified("again"), /Failed after .*no such thing/);
    assert.equal(world.read(`${root}/planted`), undefined);
  });

  const hasNotifier = Deno.build.os === "darwin" || findHostProgram("notify-send", []);
  const lack = hasNotifier && "the system's own notifier would be taken, and might reach a desktop";
  await stepWith(t, lack, "notify-send is found by itself", async () => {
    await always("");
    await s.turn("!true");
    await logs(/no notification: found no notify-send/);
    script(`${root}/bin/notify-send`, record);
    model.push("<b>");
    assert.match(await notified("go"), /^--app-name=Ollie .* -- Ollie: work .*: &lt;b&gt;$/);
  });

  await t.step("a script in another session's workspace is not run", async () => {
    const theirs = script(`${root}/other/tell`, `touch ${root}/planted`);
    await served.client.writeFile("s/new", `cwd=${root}/other\n`);
    await always(`sh ${theirs}`);
    await s.turn("!true");
    await logs(/tools can change \S+other\/tell/);
    assert.equal(world.read(`${root}/planted`), undefined);
  });

  await t.step("one that fails or hangs holds nothing up, and is not left behind", async () => {
    const mark = `sleep ${uniqueSleep()}`;
    const hanging = () => processes().filter(({ command }) => command === mark).length;
    await always(script(mine, "exit 7"));
    assert.equal(await s.turn("!true"), "idle\n");
    await logs(/mine ended with 7/);
    script(mine, `${mark} & wait`);
    for (const _ of [1, 2]) assert.equal(await s.turn("!true"), "idle\n");
    await eventually("both hang", () => hanging() === 2);
    await world.killService("SIGTERM");
    const impatient = new ProgramNotifier([mine], 100);
    await assert.rejects(impatient.send({ title: "t", body: "b" }, []), /was killed/);
    await eventually("none is left", () => hanging() === 0);
  });
});
