import assert from "node:assert/strict";
import { homedir } from "node:os";
import { argumentsFor } from "./arguments.ts";
import { notificationFor } from "./notification_text.ts";
import { notifySettings } from "./settings.ts";

const redact = (text) => text.replaceAll("sk-secret-0123456789", "[key]");
const message = (turn, name = "work") =>
  notificationFor(name, { outcome: "done", tookMs: 45_000, ...turn }, redact);

Deno.test("a message is one short line that starts with Ollie's words", () => {
  const long = "x".repeat(150);
  const cases = [
    [{}, "Done in 45 s", false],
    [{ reply: "--help", tookMs: 600_000 }, "Done in 10 min: --help", false],
    [{ reply: "a\n\0\x1b[2J\u202eb\n" }, "Done in 45 s: a [2J b", false],
    [{ reply: `${long}sk-secret-0123456789${long}` }, `Done in 45 s: ${long}[key]xxxxx…`, false],
    [{ reply: "output", exitCode: 0 }, "Done in 45 s: exit code 0", false],
    [{ reply: "output", exitCode: 3 }, "Failed after 45 s: exit code 3", true],
    [{ outcome: "failed", reply: "half", error: "cut off" }, "Failed after 45 s: cut off", true],
  ];
  for (const [turn, body, failed] of cases) {
    assert.deepEqual(message(turn), { title: "Ollie: work", body, failed });
  }
  assert.equal(message({}, "-".repeat(99)).title, `Ollie: ${"-".repeat(40)}…`);
});

Deno.test("each program gets the text as text", () => {
  const reply = `<b>&" & (beep) $(id) \\074`;
  const plain = ["Ollie: work", `Done in 45 s: ${reply}`];
  const cases = {
    "/usr/bin/notify-send": [
      ...["--app-name=Ollie", "--icon=dialog-information", "--", "Ollie: work"],
      `Done in 45 s: &lt;b&gt;&amp;" &amp; (beep) $(id) \\\\074`,
    ],
    "/usr/bin/osascript": [
      ...["-e", "on run argv"],
      ...["-e", "display notification (item 2 of argv) with title (item 1 of argv)"],
      ...["-e", "end run", ...plain],
    ],
    "/opt/mine": plain,
  };
  for (const [program, args] of Object.entries(cases)) {
    assert.deepEqual(argumentsFor(program, message({ reply })), args);
  }
});

Deno.test("settings", () => {
  const cases = [
    [{}, 30_000, []],
    [{ OLLIE_NOTIFY: "off", OLLIE_NOTIFY_COMMAND: "x" }, Infinity, []],
    [{ OLLIE_NOTIFY_AFTER: "0" }, 0, []],
    [{ OLLIE_NOTIFY_AFTER: "2m" }, 120_000, []],
    [{ OLLIE_NOTIFY_COMMAND: `~/n -t='a b' "it's"` }, 30_000, [`${homedir()}/n`, "-t=a b", "it's"]],
  ];
  for (const [env, afterMs, command] of cases) {
    assert.deepEqual(notifySettings(env), { afterMs, command });
  }
  assert.throws(() => notifySettings({ OLLIE_NOTIFY: "no" }), /on or off/);
  assert.throws(() => notifySettings({ OLLIE_NOTIFY_AFTER: "soon" }), /OLLIE_NOTIFY_AFTER/);
  assert.throws(() => notifySettings({ OLLIE_NOTIFY_COMMAND: "./x" }), /full path/);
  assert.throws(() => notifySettings({ OLLIE_NOTIFY_COMMAND: "x 'y" }), /not closed/);
});
