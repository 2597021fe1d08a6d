import assert from "node:assert/strict";
import { shellQuote } from "../../lib/base/shell_quote.ts";
import { programs, testWith } from "../support/need.ts";
import { descendantsOf } from "../support/processes.ts";
import { remoteWorld } from "../support/remote_served.ts";
import { bash } from "../support/served.ts";
import { needsSshd } from "../support/sshd.ts";
import { openTmux } from "../support/tmux.ts";
import { eventually } from "../support/world.ts";

const KEY = "sk-only-for-the-laptop-0123456789";

testWith([needsSshd(), programs("tmux")], "sessions on another host", async (t) => {
  await using far = await remoteWorld({ OLLIE_LINK_IDLE: "3s" });
  const { served, world, remote, relay } = far;
  const children = () => descendantsOf(world.servicePid()).map(({ command }) => command);
  const health = async () => JSON.parse(await served.client.readText("health")).hosts[1];

  await t.step("a first connection that fails is an error, and leaves no session", async () => {
    relay.cut();
    const { code, stderr } = await far.ask([...remote.flags, "!true"]);
    relay.mend();
    assert.equal(code, 1);
    assert.match(stderr, /cannot reach box/);
    assert.doesNotMatch(stderr, /still trying|could not check|jobs may be left/);
    assert.equal(await served.client.readText("s/idx"), "");
  });

  await t.step("s/new refuses a bad host, and toolsrv without one", async () => {
    const make = (pairs) => served.client.request("s/new", `${pairs}\n`);
    await assert.rejects(make("host=-v"), /is not a host/);
    await assert.rejects(make("toolsrv=x"), /give host too/);
    await assert.rejects(make("host=box policy=./mine.yaml"), /absolute path/);
    await assert.rejects(make("cwd=work"), /absolute path/);
  });

  await t.step("an agent's whole task, with the key never on the far side", async () => {
    const policy = world.write("p.yaml", "env:\n  pass: [COLOUR, OPENAI_API_KEY, ALIAS, PATH]\n");
    served.model.push(
      { calls: [{ name: "write", args: { path: "sum.sh", content: "echo $((6 + 7))\n" } }] },
      { calls: [{ name: "edit", args: { path: "sum.sh", edits: [{ old: "+", new: "*" }] } }] },
      bash("sh sum.sh; env > seen"),
      ({ messages }) => `it prints ${messages.at(-1).content}`,
    );
    const { code, stdout, stderr } = await far.ask(
      [...remote.flags, "--cwd", "work", "--policy", policy, "--name", "task", "mend it"],
      {
        OPENAI_API_KEY: KEY,
        OLLIE_OPENAI_KEY: KEY,
        ALIAS: KEY,
        COLOUR: "teal",
        USER: "laptop-user",
        NO_PROXY: "laptop.invalid",
        SSL_CERT_DIR: "/laptop/certificates",
        PATH: `/laptop/bin:${world.env.PATH}`,
      },
    );
    assert.deepEqual([code, stdout], [0, "it prints 42\n"], stderr);
    assert.match(stderr, /OPENAI_API_KEY .* not sent/);
    const [{ headers, body }] = served.model.requests;
    assert.equal(headers.authorization, `Bearer ${KEY}`);
    assert(body.messages[0].content.includes(remote.workspace));
    const seen = world.read(`${remote.workspace}/seen`);
    assert.match(seen, /^COLOUR=teal$/m);
    assert.doesNotMatch(seen, /laptop/);
    const found = await world.runCommand(["grep", "-rl", KEY, remote.home]);
    assert.deepEqual([found.code, found.stdout], [1, ""], found.stderr);
    assert(!world.read(`/proc/${remote.servicePid()}/environ`).includes(KEY));
    assert.equal(world.read("sum.sh"), undefined);
  });

  await t.step("two sessions share one ssh, and start no local toolsrv", async () => {
    const both = [await far.session("one"), await far.session("two")];
    const logins = remote.logins();
    const meet = (own, other) => `!touch ${own}; until [ -e ${other} ]; do sleep 0.02; done`;
    const ends = await Promise.all([both[0].turn(meet("a", "b")), both[1].turn(meet("b", "a"))]);
    assert.deepEqual(ends, ["idle\n", "idle\n"]);
    assert(remote.logins() <= logins + 1);
    assert.equal(JSON.parse(await both[0].read("host")).os, Deno.build.os);
    assert.deepEqual(children().map((command) => /\bssh -F/.test(command)), [true]);
  });

  await t.step("attach, and its recording on the far side", async () => {
    await far.session("taped", "record=true");
    await using user = await openTmux(world);
    const attach = [...world.command("olliesrv"), "attach", "taped", "--", "sh"];
    await user.enter(`${attach.map(shellQuote).join(" ")}; echo left $?`);
    await user.shows(/recording to/);
    // Longer than OLLIE_LINK_IDLE, which an open terminal must hold off.
    await user.enter("sleep 3.2; cat sum.sh | sh; exit 3");
    await user.shows(/\b42\s[^]*left 3/);
    const [, cast] = /recording to (\S+\.cast)/.exec(await user.screen());
    assert(cast.startsWith(remote.home), cast);
    await eventually("the recording has it", () => /42\\r/.test(world.read(cast)));
  });

  await t.step("an idle link is let go, and health keeps the host's last word", async () => {
    await served.at("one").read("host");
    assert.equal((await health()).connected, true);
    await eventually("ssh has gone", () => !children().some((line) => /\bssh -F/.test(line)));
    const logins = remote.logins();
    const { name, os, connected, substrates } = await health();
    assert.deepEqual([name, os, connected], ["box", Deno.build.os, false]);
    assert(substrates.length > 0);
    assert.equal(remote.logins(), logins);
    assert.equal(await served.at("one").turn("!true"), "idle\n");
  });
});
