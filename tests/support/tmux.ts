import assert from "node:assert/strict";
import { join } from "node:path";
import { eventually } from "./world.ts";

/** A user's terminal: a shell in a tmux server of the world's own, whose prompt is `host>`. */
export async function openTmux(world) {
  const socket = join(world.root, "tmux");
  async function tmux(...args) {
    const result = await world.runCommand(["tmux", "-S", socket, "-f", "/dev/null", ...args]);
    assert.equal(result.code, 0, result.stderr);
    return result.stdout;
  }
  const screen = () => tmux("capture-pane", "-p", "-J");
  const shows = (pattern) =>
    eventually(`the screen shows ${pattern}`, async () => pattern.test(await screen()))
      .catch(async (error) => assert.fail(`${error.message}:\n${await screen()}`));
  const shell = ["env", "PS1=host> ", "bash", "--norc"];
  await tmux("new-session", "-d", "-x", "100", "-y", "30", ...shell);
  return {
    shows,
    screen,
    press: (...keys) => tmux("send-keys", ...keys),
    enter: (line) => tmux("send-keys", "-l", `${line}\r`),
    resize: (columns, rows) => tmux("resize-window", "-x", `${columns}`, "-y", `${rows}`),
    format: async (text) => (await tmux("display-message", "-p", text)).trim(),
    [Symbol.asyncDispose]: () => tmux("kill-server"),
  };
}
