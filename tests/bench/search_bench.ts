/** The search tools against rg, on 20,000 files. */
import { join } from "node:path";
import { sourceFilesIn } from "../../lib/host/self_source.ts";
import { CHECKOUT } from "../support/shared.ts";
import { succeeds, withToolHost } from "../toolsrv/tool_host.ts";

const FILES = 20_000;
const RUNS = 5;
const SEARCHES = [
  ["grep", { pattern: "needle" }, "rg -n needle ."],
  ["grep", { pattern: "(?i)class \\w+error" }, "rg -n '(?i)class \\w+error' ."],
  ["grep", { pattern: "\\b[A-Z]{12}\\b" }, "rg -n '\\b[A-Z]{12}\\b' ."],
  ["glob", { pattern: "*7.ts" }, "rg --files -g '*7.ts' ."],
  ["grep", { pattern: "needle", path: "needle" }, "rg -n needle needle"],
];

async function medianMs(run) {
  const times = [];
  for (let count = 0; count < RUNS; count++) {
    const start = performance.now();
    await succeeds(run());
    times.push(Math.round(performance.now() - start));
  }
  return times.sort((a, b) => a - b)[RUNS >> 1];
}

await withToolHost(async (world, open) => {
  const sources = sourceFilesIn(CHECKOUT, "lib").map((at) => Deno.readFileSync(join(CHECKOUT, at)));
  let bytes = 0;
  for (let index = 0; index < FILES; index++) {
    const content = sources[index % sources.length];
    world.write(`d${index % 20}/e${index % 1000}/${index}.ts`, content);
    bytes += content.length;
  }
  world.write("needle", "needle\n");
  world.write(".gitignore", "node_modules/\n*.log\n/dist\n**/tmp/*\n");
  await world.runCommand(["git", "init", "-q"]);
  console.log(`${FILES} files, ${Math.round(bytes / 1e6)} MB`);
  const call = open();
  for (const [name, args, command] of SEARCHES) {
    const own = await medianMs(() => call(name, args));
    const rg = await medianMs(() => call("bash", { command: `${command} | sort` }));
    console.log(`${name} ${JSON.stringify(args)}: ${own} ms; rg ${rg} ms`);
  }
});
