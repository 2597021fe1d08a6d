import { toBytes, writeAllSync } from "../../../lib/base/bytes.ts";
import { inert } from "../../../lib/base/terminal_text.ts";
import { defineCommand } from "../../../lib/cli/command.ts";
import { CLIENT_FLAGS, withServedPath } from "../../client/connect.ts";
import { onePath } from "./operands.ts";

export default defineCommand({
  usage: "[FLAGS] PATH [TEXT...]",
  description: "Writes TEXT and a line end to a served file or, given no TEXT, stdin.\n" +
    "Prints the answer of s/new, prune or a session's ctl, such as the new session's id.",
  flags: CLIENT_FLAGS,
  examples: [
    'olliesrv write s/new "cwd=$PWD name=work"',
    "echo 'fix the failing test' | olliesrv write s/work/prompt",
  ],
  run(flags, operands) {
    const path = onePath(operands.slice(0, 1));
    const words = operands.slice(1);
    const answers = /^\/*(s\/+new|prune|s\/+[^/]+\/+ctl)$/.test(path);
    return withServedPath(flags, path, async (client) => {
      // Not closed on failure: a close would commit partial text, while disconnecting discards it.
      const file = await client.open(path, answers ? "both" : "replace");
      const parts = words.length > 0 ? [toBytes(`${words.join(" ")}\n`)] : Deno.stdin.readable;
      let offset = 0;
      for await (const part of parts) {
        await file.write(part, { offset });
        offset += part.length;
      }
      if (answers && offset > 0) writeAllSync(Deno.stdout, inert(await file.readText()));
      await file.close();
    });
  },
});
