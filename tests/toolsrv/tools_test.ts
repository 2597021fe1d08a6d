import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { basename, join } from "node:path";
import { TOOLS } from "../../lib/tools/tools.ts";
import { localHostIn } from "../support/local_host.ts";
import { findProgram, programs, testWith } from "../support/need.ts";
import { mustRun } from "../support/shared.ts";
import { createWorld, eventually } from "../support/world.ts";

/** Runs `body` with a real toolsrv, whose folders are those of a world. */
async function withToolHost(body) {
  await using world = await createWorld();
  await using host = localHostIn(world);
  const open = (policy = {}) => {
    const workspace = host.sandbox(crypto.randomUUID(), world.workspace, policy);
    return (name, args, { how = "run", ...given } = {}) =>
      TOOLS.find((tool) => tool.name === name)[how](args, {
        id: crypto.randomUUID(),
        signal: new AbortController().signal,
        ...given,
        sandbox: given.wrap?.(workspace) ?? workspace,
      });
  };
  await body(world, open);
}

async function fails(pending, pattern) {
  const { text, isError } = await pending;
  assert.match(text, pattern);
  assert.ok(isError, text);
}

Deno.test("bash and job", (t) =>
  withToolHost(async (world, open) => {
    const call = open();
    await t.step("output, exit code and timeout", async () => {
      const { text, output, exitCode } = await call("bash", { cmd: "echo a; echo b >&2; exit 3" });
      assert.deepEqual([text, output, exitCode], ["a\nb\n[exit code 3]", "a\nb\n", 3]);
      await fails(call("bash", { command: "sleep 600", timeout: "0.05" }), /timed out/);
    });
    await t.step("an argument that might matter is never dropped", async () => {
      await fails(
        call("bash", { command: ": >made", cwd: "x" }),
        /cwd.*takes \{command, timeout\?/,
      );
      assert.equal(world.read("made"), undefined);
    });
    await t.step("a stop kills the command and gives its output so far", async () => {
      const stop = new AbortController();
      const result = call("bash", { command: "echo so far; : >up; sleep 600" }, {
        signal: stop.signal,
      });
      await eventually("it runs", () => world.read("up") === "");
      stop.abort();
      await fails(result, /^so far\n\[stopped\]$/);
    });
    await t.step("cut output keeps both ends, and job reads the whole", async () => {
      for (const whole of [`a${"€".repeat(60_000)}z`, `a${"\n".repeat(2500)}z`]) {
        world.write("big", whole);
        const { text, keepsRecord } = await call("bash", { command: "cat big" });
        assert.ok(keepsRecord && Buffer.byteLength(text) <= 50_000);
        assert.ok(text.split("\n").length <= 2000);
        assert.match(text, /^a[^\ufffd]*z$/);
        let seen = text.slice(0, text.indexOf("["));
        for (let last = text, next; (next = /job (\{.*\}) reads on/.exec(last));) {
          last = (await call("job", JSON.parse(next[1]))).text;
          seen += last.slice(0, last.indexOf("["));
        }
        assert.equal(seen.replaceAll("\n", ""), whole.replaceAll("\n", ""));
        assert.ok(seen.length >= whole.length);
      }
    });
    await t.step("a background job is read and stopped", async () => {
      const args = { command: "echo up; sleep 600", background: "True", timeout: null };
      const { isError, keepsRecord } = await call("bash", args, { id: "j" });
      assert.deepEqual([isError, keepsRecord], [false, true]);
      const read = async () => (await call("job", { id: "j" })).text;
      await eventually("it prints", async () => (await read()).startsWith("up\n[still running]"));
      assert.equal((await call("job", { id: "j", action: "stop" })).text, "up\n[stopped]");
      await fails(call("job", { id: "other" }), /no job other/);
    });
    await t.step("recovery attaches, and runs nothing", async () => {
      const calls = {
        bash: { command: "echo x >>log; echo done" },
        write: { path: "w", content: "a" },
        edit: { path: "w", edits: [{ old: "a", new: "aa" }] },
      };
      for (const [id, args] of Object.entries(calls)) {
        await fails(call(id, args, { how: "recover" }), /outcome unknown/);
        const first = await call(id, args, { id });
        // The tool host keeps the outcome, and not the text for a diff.
        delete first.change;
        assert.deepEqual(await call(id, args, { id, how: "recover" }), first);
      }
      assert.deepEqual([world.read("log"), world.read("w")], ["x\n", "aa"]);
    });
  }));

Deno.test("read, write and edit", (t) =>
  withToolHost(async (world, open) => {
    const call = open();
    const read = async (args) => (await call("read", args)).text;
    await t.step("read pages by line, however far in", async () => {
      world.write("n", Array.from({ length: 200_000 }, (_, index) => `${index + 1}\n`).join(""));
      assert.match(await read({ path: "n" }), /^1\n[^]*\n2000\n\[lines 1-2000; .*offset 2001/);
      assert.match(await read({ file_path: "n", offset: "150000", limit: 1 }), /^150000\n\[/);
      assert.equal(await read({ path: "n", offset: 200_000 }), "200000\n");
      await fails(call("read", { path: "n", offset: 200_001 }), /only 200000 lines/);
    });
    await t.step("read explains what it cannot show", async () => {
      assert.equal(await read({ path: world.write("empty", "") }), "(empty file)");
      const long = await read({ path: world.write("long", "€".repeat(40_000)) });
      assert.match(long, /^€+\n\[line 1 is cut; tail -c \+49999 /);
      await fails(call("read", { path: world.write("binary", "a\0b") }), /binary/);
      await fails(call("read", { path: "absent" }), /absent.*glob/);
      await fails(call("read", { path: "." }), /folder/);
    });
    await t.step("write makes folders, and is refused outside", async () => {
      await call("write", { path: "a/b/c", content: "" });
      assert.equal(world.read("a/b/c"), "");
      const path = join(world.home, "outside");
      assert.ok((await call("write", { path, content: "x" })).isError);
      assert.equal(world.read(path), undefined);
    });
    await t.step("edit keeps mode, BOM and line ends, and is all or nothing", async () => {
      const path = world.write("e", "\ufeffa\r\nb\r\n", 0o750);
      const edits = JSON.stringify([{ old: "a", new: "x" }, { old: "absent", new: "" }]);
      await fails(call("edit", { path, edits }), /Edit 2 of 2/);
      await call("edit", { path, old_string: "a\nb", new_string: "a\nc\nb" });
      assert.equal(Buffer.from(Deno.readFileSync(path)).toString(), "\ufeffa\r\nc\r\nb\r\n");
      assert.equal(Deno.statSync(path).mode & 0o777, 0o750);
    });
    await t.step("edit does not overwrite a change made meanwhile", async () => {
      const path = world.write("race", "a");
      const wrap = (workspace) => ({
        readFile: (...args) => workspace.readFile(...args).finally(() => world.write(path, "mine")),
        writeFile: (...args) => workspace.writeFile(...args),
      });
      await fails(call("edit", { path, edits: { old: "a", new: "b" } }, { wrap }), /Read the file/);
      assert.equal(world.read(path), "mine");
    });
  }));

const POSIX = ["sh", "grep", "find", "xargs", "sort", "awk", "tr", "mktemp", "rm"];
const ODD = "-x $(touch ran)'.c";
const FILES = {
  ".gitignore": "node_modules/\n",
  ".hidden/h.c": "needle 1\n",
  "node_modules/m/m.c": "needle 2\n",
  "src/a.c": "f(x)\r\nNeedle a-b\nneedle 33\n",
  "src/deep/b.h": "needle\n",
  "src/blob": "needle 4\0",
  [ODD]: "$(touch ran) -v\n",
};
const SEARCHES = [
  ["grep", { pattern: "needle \\d+?" }, ".hidden/h.c:1:needle 1\nsrc/a.c:3:needle 33\n"],
  ["grep", { pattern: "(?i)(?:needle)\\s[\\w\\-]{3}", path: "src/" }, "src/a.c:2:Needle a-b\n"],
  ["grep", { pattern: "f\\(", path: "src/a.c" }, "src/a.c:1:f(x)\n"],
  ["grep", { pattern: "needle", path: "node_modules" }, "node_modules/m/m.c:1:needle 2\n"],
  ["grep", { pattern: "\\$\\(touch ran\\)" }, `${ODD}:1:$(touch ran) -v\n`],
  ["grep", { pattern: "-v", path: ODD }, `${ODD}:1:$(touch ran) -v\n`],
  ["grep", { pattern: "'; touch ran; '" }, "(no matches)"],
  ["glob", { pattern: "*.c" }, `${ODD}\n.hidden/h.c\nsrc/a.c\n`],
  ["glob", { pattern: "src/**/*.{c,h}" }, "src/a.c\nsrc/deep/b.h\n"],
  ["glob", { pattern: "./[!b].?", path: "src" }, "src/a.c\n"],
  ["glob", { pattern: "*$(touch ran)*" }, `${ODD}\n`],
  ["glob", { pattern: "HEAD" }, "(no matches)"],
];

testWith(
  programs("rg", "git"),
  "grep and glob agree with rg, with git and with neither",
  (t) =>
    withToolHost(async (world, open) => {
      for (const [path, content] of Object.entries(FILES)) world.write(path, content);
      const sandboxes = [["rg"], ["git"], []].map((extra) => {
        const bin = Deno.makeTempDirSync({ dir: world.root });
        const paths = [...POSIX, ...extra].map((name) => findProgram(name));
        for (const path of paths) Deno.symlinkSync(path, join(bin, basename(path)));
        const read = [bin, ...paths.map((path) => Deno.realPathSync(path))];
        return [extra[0] ?? "neither", open({ read, env: { set: { PATH: bin } } })];
      });
      for (const place of ["a plain folder", "a repository"]) {
        if (place === "a repository") await mustRun("git", ["init", "-q", world.workspace]);
        for (const [engine, call] of sandboxes) {
          await t.step(`${engine} in ${place}`, async () => {
            const { output } = await call("bash", { command: "command -v rg || command -v git" });
            assert.equal(basename(output.trim()) || "neither", engine);
            for (const [name, args, expected] of SEARCHES) {
              assert.equal((await call(name, args)).text, expected, JSON.stringify(args));
            }
            await fails(call("grep", { pattern: "f(" }), /backslash/);
            await fails(call("grep", { pattern: "a(?=b)" }), /look-around/);
            await fails(call("grep", { pattern: "a", path: "absent" }), /no such file/);
            assert.equal(world.read("ran"), undefined);
          });
        }
      }
    }),
);
