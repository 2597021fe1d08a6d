import assert from "node:assert/strict";
import * as fc from "fast-check";
import { toText } from "../../lib/9p/bytes.ts";
import { NinepError } from "../../lib/9p/errors.ts";
import { UserError } from "../../lib/host/errors.ts";
import { splitPairs } from "../../olliesrv/tree/pairs.ts";
import { servedWorld } from "../support/served.ts";
import { damaged, fuzz, quickFolder, someOf } from "./fuzzing.ts";

// None of these names a host or starts a turn.
const SETTINGS = [
  "model=m",
  "maxTokens=10",
  "temperature=0.5",
  "contextSize=9000",
  "agent=default",
];
const PAIRS = [
  ...SETTINGS,
  ...["name='a b'", 'name="a\\"b"', "name=a\\ b", "# note\n", "class=CC1", "record=true"],
  ...["allow=a.test:80", "accept=memory", "drive=/a:/b:rw", "policy=default"],
  `request='{"cwd":"/","policy":{"read":["a"]}}'`,
];
const VERBS = ["stop", "cancel 12", "model m", "agent default", "clear", "thaw", "undo", "rn s/"];
const SLIP = /is not (a function|iterable|defined)|Cannot (read|convert|destructure)|\n +at |^$/;
const INPUTS_PER_CLEARING = 2000;

const textOf = (samples, joint) => damaged(someOf(samples, 3).map((some) => some.join(joint)));

Deno.test("fuzz: pairs read the same however their text is split", async () => {
  const outcome = (read) => {
    try {
      return read();
    } catch (error) {
      if (error instanceof UserError) return error.message;
      throw error;
    }
  };
  await fuzz(1500, fc.tuple(textOf(PAIRS, " ").map(toText), fc.nat(60)), ([text, cut]) => {
    const inTwo = outcome(() => {
      const { pairs, rest } = splitPairs(text.slice(0, cut), false);
      return [...pairs, ...splitPairs(rest + text.slice(cut), true).pairs];
    });
    assert.deepEqual(inTwo, outcome(() => splitPairs(text, true).pairs));
  });
});

/** Also checks that each has a sound line in the index. */
async function sessionNames(client) {
  const lines = (await client.readText("s/idx")).slice(0, -1).split("\n");
  for (const line of lines) assert.match(line, /^[^\t]+\tidle(\t[^\t]*){3}$/);
  return lines.map((line) => line.split("\t")[0]).sort();
}

Deno.test("fuzz: ctl, cfg and s/new take a text or say why not, and the session lives", async () => {
  using journals = quickFolder();
  await using served = await servedWorld({ form: "packed" });
  const { world } = served;
  await world.killService("SIGTERM");
  Deno.removeSync(`${world.data}/sessions`);
  Deno.symlinkSync(journals.path, `${world.data}/sessions`);
  await served.start();
  const { client } = served;
  const session = await served.session("s");
  // The fid follows the session through a rename.
  using control = await client.open("s/s/ctl", "write");
  const write = fc.oneof(
    fc.tuple(fc.constant("s/s/ctl"), textOf(VERBS, "\n")),
    fc.tuple(fc.constant("s/s/cfg"), textOf(SETTINGS, "\n")),
    fc.tuple(fc.constant("s/new"), textOf(PAIRS, " ")),
  );
  let inputs = 0;
  await fuzz(150, write, async ([path, bytes]) => {
    // Or a long run would fill the memory with sessions.
    if (++inputs % INPUTS_PER_CLEARING === 0) {
      const made = (await sessionNames(client)).filter((name) => name !== "s");
      await Promise.all(made.map((name) => client.remove(["s", name])));
      Deno.removeSync(`${journals.path}/ended`, { recursive: true });
    }
    const start = path === "s/new" ? `cwd=${world.workspace} ` : "";
    await client.writeFile(path, new Uint8Array([...new TextEncoder().encode(start), ...bytes]))
      .catch((error) => {
        assert.ok(error instanceof NinepError, error);
        assert.doesNotMatch(error.message, SLIP);
      });
    await control.write("rn s\n");
    assert.match(await session.read("cfg"), /^state=idle\n(\w+=.*\n)+$/);
  });
  const before = await sessionNames(client);
  await world.killService("SIGTERM");
  await served.start();
  assert.deepEqual(await sessionNames(served.client), before);
  assert.equal(await session.turn("!echo alive"), "idle\n");
});
