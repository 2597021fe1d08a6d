/** Type-checks the source. Tests carry no annotations, so `deno check .` would refuse them. */
import { resolve } from "node:path";
import { sourceFilesIn } from "../lib/host/self_source.ts";

const root = resolve(import.meta.dirname ?? ".", "..");
const files = ["lib", "olliesrv", "toolsrv", "deploy", "demo"]
  .flatMap((folder) => sourceFilesIn(root, folder))
  .filter((path) => path.endsWith(".ts"));
const check = new Deno.Command(Deno.execPath(), {
  args: ["check", "--quiet", ...files],
  cwd: root,
});
const { code } = await check.spawn().status;
if (code === 0) console.log(`Checked the types of ${files.length} files`);
Deno.exit(code);
