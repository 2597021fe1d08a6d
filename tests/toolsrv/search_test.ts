/** `grep` and `glob` never drop a match in silence. */
import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { join } from "node:path";
import { programs, testWith } from "../support/need.ts";
import { call as calling, servedWorld } from "../support/served.ts";
import { compiledForm } from "../support/shared.ts";
import { fails, succeeds, withToolHost } from "./tool_host.ts";

const ODD = "-x $(touch ran)'.c";
const FILES = {
  ".gitignore": "node_modules/\n.env\n*.log\n",
  ".env": "needle secret\n",
  ".hidden/h.c": "needle 1\n",
  "node_modules/m/m.c": "needle 2\n",
  "node_modules/m/m.log": "needle 5\n",
  "app/[id]/page.tsx": "",
  "app/[[...all]]/{x}.tsx": "",
  "src/a.c": "f(x);\r\nNeedle a-b\nneedle 33\n",
  "src/a.log": "needle 6\n",
  "src/deep/b.h": "needle",
  "src/blob": "needle 4\0",
  "text/bom": "\ufeffusing A\n",
  "text/latin1": Buffer.from("Gr\xf6\xdfe: 1\n", "latin1"),
  "text/utf16": Buffer.from("\ufeffx\r\nusing Größe\r\n", "utf16le"),
  "text/utf16be": Buffer.from("\ufeffusing B", "utf16le").swap16(),
  "text/big": `${"filler\n".repeat(100_000)}${"x ".repeat(300_000)}far\nnext\n`,
  [ODD]: "$(touch ran) -v\n",
  // Deno would read these, if the search started in the workspace.
  "deno.json": "{",
  "package.json": "{",
  ".npmrc": "[",
};
const ignored = (names) => `[skipped as ignored: ${names}; to search one, give it as path]`;
const BINARY = "[skipped as binary: src/blob; to search one, give it as path]";
const GREPS = [
  [
    "needle \\d+?",
    ".",
    ".hidden/h.c:1:needle 1",
    "src/a.c:3:needle 33",
    ignored(".env, node_modules/, src/a.log"),
    BINARY,
  ],
  ["(?i)(?:needle)\\s[\\w\\-]{3}", "src/", "src/a.c:2:Needle a-b", ignored("src/a.log"), BINARY],
  [";$", "src/a.c", "src/a.c:1:f(x);"],
  ["needle", "node_modules/m", "node_modules/m/m.c:1:needle 2", "node_modules/m/m.log:1:needle 5"],
  ["needle", "./.env", ".env:1:needle secret"],
  ["needle", "src/blob", "src/blob:1:needle 4\ufffd"],
  ["^using", "text", "text/bom:1:using A", "text/utf16:2:using Größe", "text/utf16be:1:using B"],
  ["Größe", "text", "text/latin1:1:Gr\ufffd\ufffde: 1", "text/utf16:2:using Größe"],
  [".*far", "text", `text/big:100001:[line cut] ${"x ".repeat(50)}far`],
  ["^next$", "text", "text/big:100002:next"],
  ["-v", ODD, `${ODD}:1:$(touch ran) -v`],
  ["'; touch ran; '", "text", "(no matches)"],
];
const GLOBS = [
  ["*.c", ".", ODD, ".hidden/h.c", "src/a.c", ignored("node_modules/")],
  ["src/**/*.{c,h}", ".", "src/a.c", "src/deep/b.h"],
  ["src/**.h", ".", "src/deep/b.h"],
  ["{src,absent}/deep/", ".", "src/deep/b.h"],
  ["./[!b].?", "src", "src/a.c"],
  ["../text/b?m", "src", "src/../text/bom"],
  [".env", ".", ".env", ignored("node_modules/")],
  ["src/*.log", ".", "(no matches)", ignored("src/a.log")],
  ["**/node_modules/m/*.log", ".", "node_modules/m/m.log", ignored("node_modules/")],
  ["app/[id]/*.tsx", ".", "app/[id]/page.tsx"],
  ["app/\\[id\\]/*", ".", "app/[id]/page.tsx"],
  ["app/[[...all]]/{x}.*", ".", "app/[[...all]]/{x}.tsx"],
  ["HEAD", ".", "(no matches)", ignored("node_modules/")],
];

const linesOf = async (pending) => (await succeeds(pending)).trimEnd().split("\n");

testWith(programs("git"), "grep and glob", (t) =>
  withToolHost(async (world, open) => {
    for (const [path, content] of Object.entries(FILES)) world.write(path, content);
    const bare = { env: { set: { PATH: "/absent", NODE_OPTIONS: "--require ./absent" } } };
    let call = open(bare);
    const git = async (...args) => {
      const identity = ["-c", "user.name=T", "-c", "user.email=t@example.com"];
      const { code, stderr } = await world.runCommand(["git", ...identity, ...args]);
      assert.equal(code, 0, stderr);
      // A sandbox that is already running would add its notices about the change to a result.
      call = open(bare);
    };
    for (const place of ["a plain folder", "a repository"]) {
      if (place === "a repository") await git("init", "-q");
      await t.step(`in ${place}, with no program on PATH`, async () => {
        for (const [name, cases] of [["grep", GREPS], ["glob", GLOBS]]) {
          for (const [pattern, path, ...expected] of cases) {
            assert.deepEqual(await linesOf(call(name, { pattern, path })), expected, pattern);
          }
        }
        assert.equal(world.read("ran"), undefined);
      });
    }
    await t.step("a bad request says why, and nothing else", async () => {
      await fails(call("grep", { pattern: "f(" }), /backslash.*\n\[exit code 2\]$/);
      await fails(call("grep", { pattern: "a\\nb" }), /one line/);
      await fails(call("grep", { pattern: "a", path: "absent" }), /absent: No such file/);
      await fails(call("glob", { pattern: "absent/*" }), /absent\/: No such file/);
      await fails(call("glob", { pattern: "{a,b}".repeat(30) }), /alternatives/);
    });
    await t.step("tracked files are searched, in every form of index", async () => {
      await git("add", "-f", "src/a.log", "node_modules/m/m.c");
      for (const form of ["--index-version=2", "--index-version=4", "--split-index"]) {
        await git("update-index", form);
        assert.deepEqual(await linesOf(call("grep", { pattern: "needle [256]" })), [
          "node_modules/m/m.c:1:needle 2",
          "src/a.log:1:needle 6",
          ignored(".env, node_modules/m/m.log"),
          BINARY,
        ], form);
      }
    });
    await t.step(
      "a worktree obeys info/exclude, and a nested repository its own rules",
      async () => {
        await git("commit", "-qm", "first");
        await git("worktree", "add", "-q", "more/tree");
        await git("init", "-q", "more/nested");
        world.write(".git/info/exclude", "*.own\n");
        for (const name of ["tree/a.own", "nested/b.own", "nested/c.log"]) {
          world.write(`more/${name}`, "");
        }
        assert.deepEqual(await linesOf(call("glob", { pattern: "more/*/*.{own,log}" })), [
          "more/nested/b.own",
          "more/nested/c.log",
          ignored("more/tree/a.own"),
        ]);
      },
    );
    await t.step("links and hidden folders are named, and a FIFO is not opened", async () => {
      world.write("odd/secret/s", "needle");
      Deno.symlinkSync("../src/deep", join(world.workspace, "odd/link"));
      await world.runCommand(["mkfifo", "odd/fifo"]);
      const hiding = open({ hide: ["odd/secret"] });
      const text = await succeeds(hiding("grep", { pattern: "needle", path: "odd" }));
      assert.match(
        text,
        /^\(no matches\)\n\[links not followed: odd\/link\/;.*\n.*read: odd\/secret/,
      );
      assert.deepEqual(await linesOf(call("glob", { pattern: "*/link/*.h" })), [
        "odd/link/b.h",
      ]);
    });
  }));

testWith(
  Deno.build.os !== "linux" && "needs Linux",
  "a search that cannot run says so",
  () =>
    withToolHost(async (world, open) => {
      world.write("line", `${"x".repeat(100 * 2 ** 20)} needle\n`);
      const call = open({ limits: { memory: "96M" }, accept: ["memory"] });
      const { text, isError } = await call("grep", { pattern: "needle" });
      assert.ok(isError, text);
      assert.match(text, /did not finish.*memory or task limit/);
      assert.doesNotMatch(text, /no matches/);
    }),
);

for (const form of ["packed", "compiled"]) {
  testWith(
    form === "compiled" && compiledForm(),
    `a ${form} build searches`,
    async () => {
      await using served = await servedWorld({ form, user: "ordinary" });
      served.world.write("a", "needle\n");
      // An ordinary user seldom has a cgroup, and then the limit counts what V8 only reserves.
      const small = served.world.write("small.yaml", "limits: {memory: 256M}\naccept: [memory]\n");
      for (const flags of form === "packed" ? [[], ["--policy", small]] : [[]]) {
        served.model.push(
          calling("grep", { pattern: "n.+dle" }),
          (body) => body.messages.at(-1).content,
        );
        const { stdout, stderr } = await served.world.olliesrv(["ask", ...flags, "search"]);
        assert.equal(stdout.trim(), "a:1:needle", stderr);
      }
    },
  );
}
