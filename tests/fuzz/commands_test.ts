import assert from "node:assert/strict";
import * as fc from "fast-check";
import { toText } from "../../lib/9p/bytes.ts";
import { NinepError } from "../../lib/9p/errors.ts";
import { UserError } from "../../lib/host/errors.ts";
import { splitPairs } from "../../olliesrv/tree/pairs.ts";
import { servedWorld } from "../support/served.ts";
import { damaged, fuzz, someOf } from "./fuzzing.ts";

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

Deno.test("fuzz: ctl, cfg and s/new take a text or say why not, and the session lives", async () => {
  await using served = await servedWorld({ form: "packed" });
  const { client, world } = served;
  const session = await served.session("s");
  // The fid follows the session through a rename.
  using control = await client.open("s/s/ctl", "write");
  const write = fc.oneof(
    fc.tuple(fc.constant("s/s/ctl"), textOf(VERBS, "\n")),
    fc.tuple(fc.constant("s/s/cfg"), textOf(SETTINGS, "\n")),
    fc.tuple(fc.constant("s/new"), textOf(PAIRS, " ")),
  );
  await fuzz(150, write, async ([path, bytes]) => {
    const start = path === "s/new" ? `cwd=${world.workspace} ` : "";
    await client.writeFile(path, new Uint8Array([...new TextEncoder().encode(start), ...bytes]))
      .catch((error) => {
        assert.ok(error instanceof NinepError, error);
        assert.doesNotMatch(error.message, SLIP);
      });
    await control.write("rn s\n");
    assert.match(await session.read("cfg"), /^state=idle\n(\w+=.*\n)+$/);
  });
  await served.start();
  for (const line of (await served.client.readText("s/idx")).slice(0, -1).split("\n")) {
    assert.equal(line.split("\t").length, 5, line);
  }
  assert.equal(await session.turn("!echo alive"), "idle\n");
});
