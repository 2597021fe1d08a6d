import assert from "node:assert/strict";
import { ScreenModes } from "./screen_modes.ts";

Deno.test("only the modes that were left changed are undone, wherever the output is split", () => {
  const output = new TextEncoder().encode("\x1b[?1049h\x1b[?25l\x1b[?1000;2004hé\x1b[?1000l");
  for (let at = 0; at <= output.length; at++) {
    const modes = new ScreenModes();
    modes.watch(output.subarray(0, at));
    modes.watch(output.subarray(at));
    assert.equal(modes.undoing, "\x1b[?1049l\x1b[?25h\x1b[?2004l");
  }
});
