import assert from "node:assert/strict";
import * as fc from "fast-check";
import { NinepError } from "../../lib/9p/errors.ts";
import { concat, toBytes, toText } from "../../lib/base/bytes.ts";
import { UserError } from "../../lib/base/errors.ts";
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
/** Sessions that each take an input at once, since one alone mostly waits for round trips. */
const LANES = Array.from({ length: 32 }, (_, at) => `lane-${at}`);
const ROUNDS_PER_CLEARING = 100;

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
  await using stack = new AsyncDisposableStack();
  const lanes = await Promise.all(LANES.map(async (name) => {
    const session = await served.session(name);
    // The fid follows the session through a rename.
    const control = stack.use(await client.open(["s", name, "ctl"], "write"));
    return async ([file, bytes]) => {
      const written = file === "new"
        ? client.writeFile("s/new", concat([toBytes(`cwd=${world.workspace} `), bytes]))
        : session.write(file, bytes);
      await written.catch((error) => {
        assert.ok(error instanceof NinepError, error);
        assert.doesNotMatch(error.message, SLIP);
      });
      await control.write(`rn ${name}\n`);
      assert.match(await session.read("cfg"), /^state=idle\n(\w+=.*\n)+$/);
    };
  }));
  const write = fc.oneof(
    fc.tuple(fc.constant("ctl"), textOf(VERBS, "\n")),
    fc.tuple(fc.constant("cfg"), textOf(SETTINGS, "\n")),
    fc.tuple(fc.constant("new"), textOf(PAIRS, " ")),
  );
  let rounds = 0;
  await fuzz(10, fc.tuple(...lanes.map(() => write)), async (writes) => {
    // Or a long run would fill the memory with sessions.
    if (++rounds % ROUNDS_PER_CLEARING === 0) {
      const made = (await sessionNames(client)).filter((name) => !LANES.includes(name));
      await Promise.all(made.map((name) => client.remove(["s", name])));
      Deno.removeSync(`${journals.path}/ended`, { recursive: true });
    }
    await Promise.all(lanes.map((take, at) => take(writes[at])));
  }, { inputsEach: lanes.length });
  const before = await sessionNames(client);
  await world.killService("SIGTERM");
  await served.start();
  assert.deepEqual(await sessionNames(served.client), before);
  assert.equal(await served.at(LANES[0]).turn("!echo alive"), "idle\n");
});
