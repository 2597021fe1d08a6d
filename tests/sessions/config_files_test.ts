import assert from "node:assert/strict";
import { join } from "node:path";
import { servedWorld } from "../support/served.ts";

Deno.test("a/, sk/ and t/", async (t) => {
  await using served = await servedWorld({ form: "packed" });
  const { client, world, model } = served;
  const onDisk = (path) => world.read(join(world.config, path));
  const names = async (path) => (await client.list(path)).map(({ name }) => name);
  const put = async (path, content) => {
    await (await client.create(path)).close();
    await client.writeFile(path, content);
  };

  await t.step("an editor's save keeps the secrets that it never saw", async () => {
    const headers = { "X-Team": "sécret", Authorization: "Bearer ${TOKEN}" };
    const original = JSON.stringify({ model: "old", mcpServers: { x: { headers } } }, null, 1);
    await put("a/x.json", original);
    const shown = await client.readText("a/x.json");
    assert.match(shown, /"X-Team": "<hidden:\w+>",\s+"Authorization": "Bearer \$\{TOKEN\}"/);
    assert.equal(Number((await client.stat("a/x.json")).length), shown.length);
    await put("a/sed123", shown.replace("old", "new"));
    const { qid } = await client.stat("a/sed123");
    await client.rename("a/sed123", "x.json");
    assert.deepEqual((await client.stat("a/x.json")).qid, qid);
    assert.deepEqual(await names("a"), ["x.json"]);
    const stale = shown.replace(/hidden:\w+/, `hidden:${"0".repeat(16)}`);
    await assert.rejects(client.writeFile("a/x.json", stale), /read the file again/);
    assert.equal(onDisk("agents/x.json"), original.replace("old", "new"));
    await client.writeFile("a/x.json", original.slice(0, original.indexOf("Author")));
    assert.doesNotMatch(await client.readText("a/x.json"), /cret/);
    await client.remove("a/x.json");
    assert.equal(onDisk("agents/x.json"), undefined);
  });

  await t.step("a skill's folder nests, moves and keeps bytes", async () => {
    await (await client.create("sk/one", { directory: true })).close();
    const bytes = Uint8Array.of(0xff, 0, 0x80);
    await put("sk/one/logo", bytes);
    await client.rename("sk/one", "two");
    assert.deepEqual([...await client.readFile("sk/two/logo")], [...bytes]);
    await assert.rejects(client.remove("sk/two"));
    await put("sk/two/SKILL.md", "---\ndescription: Counts to two\n---\nOne, two.\n");
  });

  await t.step("no name leaves its folder", async () => {
    await put("t/greet", '# description: Greets\necho "hello $1"\n');
    world.write(join(world.config, "private"), "kept");
    Deno.symlinkSync("../private", join(world.config, "tools/.link"));
    assert.deepEqual(await names("t"), ["greet"]);
    await assert.rejects(client.readText("t/.link"), /not found/);
    await assert.rejects(client.create("t/.link"), /exists/);
    await assert.rejects(client.rename("t/greet", ".link"), /exists/);
    await assert.rejects(client.rename("t/greet", "../private"), /Invalid/);
    assert.equal(onDisk("private"), "kept");
  });

  await t.step("a session uses what was written, and names what is broken", async () => {
    await put("t/mute", "echo\n");
    await put("a/poet.json", '{"prompt": "Answer in verse."}');
    world.write("AGENTS.md", "Indent with tabs.");
    const calls = [{ name: "skill", args: { name: "two" } }, {
      name: "greet",
      args: { args: ["you"] },
    }];
    model.push({ calls }, "done");
    const session = await served.session("k", "agent=poet");
    assert.equal(await session.turn("go"), "idle\n");
    const sent = JSON.stringify(model.requests.at(-1));
    for (const text of ["in verse", "with tabs", "two: Counts to two", "One, two.", "hello you"]) {
      assert.ok(sent.includes(text), text);
    }
    assert.match(await session.read("chat"), /mute is left out: add a line/);
  });
});
