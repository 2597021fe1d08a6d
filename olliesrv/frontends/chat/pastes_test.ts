import assert from "node:assert/strict";
import { Pastes } from "./pastes.ts";

Deno.test("a paste is told from typing wherever a read ends", () => {
  const bytes = new TextEncoder().encode("a\x1b[200~漢\r\x0f\x1b[201~\x1b[Db");
  for (let cut = 0; cut <= bytes.length; cut++) {
    const pastes = new Pastes();
    const inputs = [bytes.slice(0, cut), bytes.slice(cut)].flatMap((part) => pastes.split(part));
    const textOf = (pasted) => inputs.filter((one) => one.pasted === pasted).map((one) => one.text);
    assert.deepEqual(textOf(true), ["漢\r\x0f"]);
    assert.equal(textOf(false).join(""), "a\x1b[Db");
  }
});
