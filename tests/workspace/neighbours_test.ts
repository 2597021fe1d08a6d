/** Several sessions, and the user, at work in one workspace. */
import assert from "node:assert/strict";
import { GIT_CONFIG, project, STATE } from "../support/guarded_project.ts";
import { programs, testWith } from "../support/need.ts";
import { bytes, gate, startToolsrv } from "../support/toolsrv.ts";
import { createWorld, eventually } from "../support/world.ts";

testWith(programs("git"), "undo takes back one session's work", async (t) => {
  await using world = await createWorld({ form: "packed", user: "ordinary" });
  await using toolsrv = await startToolsrv(world);
  await using second = await startToolsrv(world, { name: "second" });
  world.write(`${world.home}/.gitconfig`, GIT_CONFIG);

  for (const [where, other] of [["one toolsrv", toolsrv], ["two", second]]) {
    const start = async () => {
      const made = await project(world, toolsrv, "");
      return { ...made, a: made, b: made.session({}, other) };
    };

    await t.step(`what B does between A's commands stays, with ${where}`, async () => {
      const { a, b, user } = await start();
      let ofB;
      const ofA = await a.turn(async () => {
        await a.ok("echo a > one");
        ofB = await b.turn("echo b > theirs; git branch b");
        await a.ok("echo a > two");
      });
      assert.doesNotMatch(await ofA.diff(), /theirs|heads\/b/);
      await ofA.undo();
      assert.equal(await user("ls; git branch"), "file\ntheirs\n  b\n* main\n");
      await ofB.undo();
      assert.equal(await user("ls; git branch"), "file\n* main\n");
    });

    await t.step(`B's file tool during A's command stays, with ${where}`, async () => {
      const { a, b, user, read } = await start();
      const { undo } = await a.turn(async () => {
        const running = a.ok(`echo a > one; ${gate("theirs")}`);
        await eventually("A runs", () => read("one"));
        await b.turn(() => b.sandbox.writeFile("w", "theirs", bytes("b\n")));
        await running;
      });
      await undo();
      assert.equal(await user("ls"), "file\ntheirs\n");
    });

    await t.step(`commands that overlap refuse the undo and name B, with ${where}`, async () => {
      const { a, b, user, read } = await start();
      const { diff, undo } = await a.turn(async () => {
        const running = a.ok(`echo a > one; ${gate("theirs")}`);
        await eventually("A runs", () => read("one"));
        await b.turn("echo b > theirs");
        await running;
      });
      assert.match(await diff(), /^# others may have had a part in theirs\n/);
      await assert.rejects(undo(), new RegExp(`the session ${b.key} was at work too when theirs`));
      assert.equal(await user("ls"), "file\none\ntheirs\n");
      assert.equal(world.read(`${(await undo(true)).kept}/theirs`), "b\n");
    });
  }
});

/** Mulberry32. */
function generator(seed) {
  return (below) => {
    seed = seed + 0x6d2b79f5 | 0;
    let mixed = Math.imul(seed ^ seed >>> 15, 1 | seed);
    mixed = mixed + Math.imul(mixed ^ mixed >>> 7, 61 | mixed) ^ mixed;
    return ((mixed ^ mixed >>> 14) >>> 0) % below;
  };
}

/** Prints a line for each fact: a file, a ref, HEAD, the stashes, the index. A tab ends its name. */
const FACTS = `find . -mindepth 1 -name .git -prune -o ! -type d -print | while read -r f; do
    printf '%s\\t%s\\n' "$f" "$(ls -l "$f" | cut -c1-10) $(readlink "$f" || cksum < "$f")"; done
  git for-each-ref --format='%(refname)%09%(objectname)'
  printf 'HEAD\\t%s\\n' "$(cat .git/HEAD)"
  printf 'stashes\\t%s\\n' "$(git stash list --format=%H | xargs)"
  printf 'index\\t%s\\n' "$(git ls-files -s | cksum)"
  git fsck --no-dangling >&2`;

function randomCommand(random) {
  const file = () => ["a", "b", "d/c", "d/e", "f/g/h", ".env"][random(6)];
  const [n, branch] = [random(1e6), ["main", "x", "y"][random(3)]];
  const make = (path, how) => `mkdir -p $(dirname ${path}); ${how} ${path}`;
  const choices = [
    make(file(), `echo ${n} >`),
    make(file(), `echo ${n} >>`),
    `echo ${n} > n${n}`,
    make(file(), `mv ${file()}`),
    `ln -s ${n} l${n}`,
    `chmod +x ${file()}`,
    `rm -rf ${["a", "d", "f", ".env"][random(4)]}`,
    `git add ${file()}`,
    `git add -A; git commit -qm ${n}`,
    `git checkout -q ${branch} || git checkout -qb ${branch}`,
    `git tag t${n}`,
    `git branch -qD ${branch}`,
    "git stash -qu",
    "git stash pop -q",
    "git reset -q --hard HEAD~",
    "git clean -qfdx",
    "git gc -q --prune=now",
  ];
  return choices[random(choices.length)];
}

const SEEDS = Deno.env.get("OLLIE_TEST_SEEDS")?.split(",").map(Number) ?? [1, 12, 16, 31, 44];

testWith(
  programs("git"),
  "random turns of two sessions are undone exactly, or refused",
  async (t) => {
    await using world = await createWorld({ form: "packed", user: "ordinary" });
    await using toolsrv = await startToolsrv(world);
    world.write(`${world.home}/.gitconfig`, GIT_CONFIG);
    const outcomes = { exact: 0, refused: 0 };

    for (const seed of SEEDS) {
      await t.step(`seed ${seed}`, async () => {
        const random = generator(seed);
        const { user, session } = await project(
          world,
          toolsrv,
          "echo .env > .gitignore; mkdir d; echo 0 | tee a b d/c .env; git add .; commit",
        );
        const facts = async () =>
          new Map((await user(FACTS)).trimEnd().split("\n").map((line) => line.split("\t")));
        const players = [session(), session()].map((each) => ({ ...each, turns: [] }));
        const log = [];
        let now = await facts();

        // The turns overlap, and their commands alternate.
        const close = async (player) => {
          const { id } = await player.sandbox.checkpoint("after");
          player.turns.push({ ...player.open, after: id });
          player.open = undefined;
        };
        for (let step = 0; step < 14; step++) {
          const player = players[random(2)];
          player.open ??= {
            before: (await player.sandbox.checkpoint("before")).id,
            own: new Map(),
          };
          const [command, earlier] = [randomCommand(random), now];
          log.push(`${player.key}: ${command}`);
          await player.tool(command);
          now = await facts();
          for (const name of new Set([...earlier.keys(), ...now.keys()])) {
            if (earlier.get(name) === now.get(name)) continue;
            const { own } = player.open;
            own.set(name, {
              was: own.has(name) ? own.get(name).was : earlier.get(name),
              is: now.get(name),
            });
          }
          if (random(2)) await close(player).then(() => log.push(`${player.key} ends its turn`));
        }
        for (const player of players) if (player.open) await close(player);

        for (let tries = 0; tries < 10; tries++) {
          const player = players[random(2)];
          const turn = player.turns.at(-1);
          if (!turn) continue;
          const state = await user(STATE);
          const error = await player.sandbox.restore(turn.before, turn.after).then(
            () => {},
            (e) => e,
          );
          log.push(`${player.key} undoes: ${error?.message ?? "done"}`);
          if (error) {
            assert.match(error.message, /^nothing was undone, because/, log.join("\n"));
            assert.equal(await user(STATE), state, log.join("\n"));
            outcomes.refused++;
            continue;
          }
          player.turns.pop();
          const expected = new Map(now);
          for (const [name, { was, is }] of turn.own) {
            if (was === is) continue;
            assert.ok(
              [was, is].includes(now.get(name)),
              `${name} was another's\n${log.join("\n")}`,
            );
            if (was === undefined) expected.delete(name);
            else expected.set(name, was);
          }
          now = await facts().catch((error) => assert.fail(`${error.message}\n${log.join("\n")}`));
          const wrong = [...new Set([...now.keys(), ...expected.keys()])]
            .filter((name) => now.get(name) !== expected.get(name));
          assert.deepEqual(wrong, [], `${wrong}\n${log.join("\n")}`);
          if (turn.own.size > 0) outcomes.exact++;
        }
        for (const { sandbox } of players) await sandbox.discard();
      });
    }

    assert.ok(outcomes.exact > 0 && outcomes.refused > 0, JSON.stringify(outcomes));
  },
);
