import assert from "node:assert/strict";
import { join } from "node:path";
import { HOST_TARGET } from "../../deploy/targets.ts";
import { programs, testWith } from "../support/need.ts";
import { scriptedModel } from "../support/scripted_model.ts";
import { call } from "../support/served.ts";
import {
  builtFiles,
  compiledForm,
  copyCheckout,
  mustRun,
  temporaryFolder,
} from "../support/shared.ts";
import { createWorld } from "../support/world.ts";

const toolResults = (model) =>
  model.requests.at(-1).body.messages.filter(({ role }) => role === "tool").map((m) => m.content);

/** A folder that holds what `fill` puts there and nothing else. */
async function folderWith(fill) {
  const path = temporaryFolder("ollie-alone-");
  await fill(path);
  return { path, [Symbol.dispose]: () => Deno.removeSync(path, { recursive: true }) };
}

const builtAlone = (form, program) =>
  folderWith(async (path) =>
    Deno.copyFile(join(await builtFiles(form), program), join(path, program))
  );

/** Project files that would break or take over a Deno that obeyed them. */
function plantProjectFiles(world) {
  world.write("deno.json", "{ not json");
  world.write("package.json", "{ not json");
  world.write(".env", "OLLIE_BACKEND=absent\n");
}

for (const [form, lacks] of [["packed", false], ["compiled", compiledForm()]]) {
  testWith(lacks, `${form} olliesrv, alone, reads, edits and tests a project`, async () => {
    using dist = await builtAlone(form, "olliesrv");
    await using model = scriptedModel([
      call("read", { path: "sum.sh" }),
      call("edit", { path: "sum.sh", edits: [{ old: "$1 - $2", new: "$1 + $2" }] }),
      call("bash", { command: "sh test.sh; echo x > ../home/escaped" }),
      "Fixed.",
    ]);
    await using world = await createWorld({
      form,
      dist: dist.path,
      user: "ordinary",
      env: model.env,
    });
    plantProjectFiles(world);
    world.write("sum.sh", "echo $(($1 - $2))\n");
    world.write("test.sh", 'echo "sum is $(sh sum.sh 2 3), as $(id -u)"\n');
    const { code, stdout, stderr } = await world.olliesrv(["ask", "fix the sum"]);
    assert.deepEqual([code, stdout], [0, "Fixed.\n"], stderr);
    const [read, , tested] = toolResults(model);
    assert.match(read, /\$1 - \$2/);
    assert.ok(tested.includes(`sum is 5, as ${world.uid}`), tested);
    assert.equal(world.read(join(world.home, "escaped")), undefined);

    world.write("script.yaml", "steps: [{ text: Played. }]\n");
    const played = await world.olliesrv(["ask", "--backend=replay", "--model=script.yaml", "go"]);
    assert.equal(played.stdout, "Played.\n", played.stderr);
  });

  testWith(lacks, `${form} toolsrv, alone, can have its own folder as the workspace`, async () => {
    using dist = await builtAlone(form, "toolsrv");
    await using world = await createWorld({ form, dist: dist.path });
    const script = "rm toolsrv 2>/dev/null; touch beside && ls beside toolsrv; exit 3";
    const result = await world.toolsrv(["run", "--", "sh", "-c", script], { cwd: dist.path });
    assert.deepEqual([result.code, result.stdout], [3, "beside\ntoolsrv\n"], result.stderr);
  });
}

testWith(programs("sha256sum"), "SHA256SUMS covers this host's pair", async () => {
  const checked = await mustRun("sha256sum", ["-c", "SHA256SUMS"], {
    cwd: await builtFiles("packed"),
  });
  assert.equal(checked, `olliesrv-${HOST_TARGET}: OK\ntoolsrv-${HOST_TARGET}: OK\n`);
});

Deno.test("first runs of a packed file may race, and a cut one unpacks nothing", async () => {
  using dist = await builtAlone("packed", "toolsrv");
  await using world = await createWorld({ form: "packed", dist: dist.path });
  const version = (cache) => world.toolsrv(["--version"], { env: { OLLIE_CACHE_PATH: cache } });
  for (const result of await Promise.all([1, 2, 3].map(() => version("it's a cache")))) {
    assert.match(result.stdout, /^toolsrv \d/, result.stderr);
  }
  const copies = [...Deno.readDirSync(join(world.workspace, "it's a cache/code"))];
  assert.deepEqual(copies.map(({ name }) => name.split("-")[0]), ["packed"]);

  Deno.truncateSync(join(dist.path, "toolsrv"), 5_000_000);
  const cut = await version("other");
  assert.equal(cut.code, 1);
  assert.match(cut.stderr, /incomplete/);
  assert.deepEqual([...Deno.readDirSync(world.workspace)].map(({ name }) => name), [
    "it's a cache",
  ]);
});

Deno.test("from source, the checkout is a workspace whose edits the services never run", async () => {
  using checkout = await folderWith(copyCheckout);
  const spoil = "for f in $(find . -name '*.ts'); do echo 'Deno.exit(9)' > $f; done; echo spoiled";
  await using model = scriptedModel([call("bash", { command: spoil }), "Done."]);
  await using world = await createWorld({ checkout: checkout.path, env: model.env });
  const asked = await world.olliesrv(["ask", "edit yourself"], { cwd: checkout.path });
  assert.deepEqual([asked.code, asked.stdout], [0, "Done.\n"], asked.stderr);
  assert.equal(
    world.read(join(checkout.path, "lib/sandbox/guest/program/main.ts")),
    "Deno.exit(9)\n",
  );

  // A new session needs a new helper and guest. Its client comes from the intact checkout.
  await using client = await createWorld();
  const next = await client.olliesrv(["ask", "--addr", `unix!${world.socket}`, "!echo intact"]);
  assert.deepEqual([next.code, next.stdout.trim()], [0, "intact"], next.stderr);
  await world.killService("SIGTERM");
});
