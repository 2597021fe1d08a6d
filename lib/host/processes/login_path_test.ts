import assert from "node:assert/strict";
import { askLoginPath } from "./login_path.ts";

async function withShell(script, timeoutMs) {
  const folder = Deno.makeTempDirSync();
  try {
    // Another process writes the script, since our descriptor could leak into a parallel fork.
    const write = ["-c", 'printf %s "$1" > shell; chmod +x shell', "sh", `#!/bin/sh\n${script}`];
    await new Deno.Command("sh", { args: write, cwd: folder }).output();
    return await askLoginPath(`${folder}/shell`, timeoutMs);
  } finally {
    Deno.removeSync(folder, { recursive: true });
  }
}

Deno.test("chatter around the PATH is skipped", async () => {
  const asked = await withShell('printf hello; export PATH="/my tools:/bin"; eval "$4"; echo bye');
  assert.deepEqual(asked, { path: "/my tools:/bin" });
});

Deno.test("a shell that hangs or fails gives a reason", async () => {
  assert.match((await withShell("sleep 300", 50)).fault, /took over/);
  assert.match((await withShell("exit 1")).fault, /ended first/);
});
