import { createHash } from "node:crypto";
import { join, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { type Build, entryArgument, SANDBOX_ENTRIES, SOURCE_ENTRIES } from "../lib/host/self.ts";
import { runDeno } from "./run_deno.ts";

export const CHECKOUT = resolve(import.meta.dirname ?? ".", "..");

/** JavaScript files by name, all in one folder. */
export type Bundle = ReadonlyMap<string, string>;

const EAGER_REQUIRE = `import { createRequire as __deno_internal_createRequire } from "node:module";
var __require = __deno_internal_createRequire(import.meta.url);`;
const LAZY_REQUIRE = `var __require = (name) =>
  process.getBuiltinModule("node:module").createRequire(import.meta.url)(name);`;

/** Defers node:module (12 ms), which Deno imports for `require` in a chunk every command loads. */
function withLazyRequire(code: string): string {
  if (/\b__require\./.test(code)) throw new Error("a package needs more of require than a call");
  return code.replace(EAGER_REQUIRE, LAZY_REQUIRE);
}

/** toolsrv's main.ts runs only as the main module, which in a built program is `main.js`. */
function entrySource(program: Build["program"]): string {
  const url = (path: string) => JSON.stringify(pathToFileURL(join(CHECKOUT, path)).href);
  return program === "olliesrv" ? `import ${url(SOURCE_ENTRIES.olliesrv)};` : `
    import { runProgram } from ${url("lib/cli/program.ts")};
    import { toolsrvProgram } from ${url("toolsrv/cli/program.ts")};
    Deno.exit(await runProgram(toolsrvProgram, Deno.args));`;
}

/** Bundles a chunk per command, and a sandbox's programs apart, so each loads only its code. */
export async function bundleProgram(program: Build["program"], work: string): Promise<Bundle> {
  const folder = await Deno.makeTempDir({ dir: work });
  const entry = join(folder, "program.ts");
  const out = join(folder, "out");
  await Deno.writeTextFile(entry, entrySource(program));
  // No --minify: it inlines a `using` variable that is read once, and so never disposes of it.
  const bundle = (...args: string[]) =>
    runDeno(["bundle", "--config", "deno.json", ...args], CHECKOUT);
  await bundle("--code-splitting", "--outdir", out, entry);
  await Promise.all(
    SANDBOX_ENTRIES.map((name) => bundle("-o", join(out, `${name}.js`), SOURCE_ENTRIES[name])),
  );
  const names = [...Deno.readDirSync(out)].map(({ name }) => name).sort();
  return new Map(
    names.map((name) => [name, withLazyRequire(Deno.readTextFileSync(join(out, name)))]),
  );
}

/** Adds `main.js` to `bundle`. The id is a hash of the code and of `runtime`. */
export function withMain(
  bundle: Bundle,
  { form, program }: Pick<Build, "form" | "program">,
  runtime: string,
): { id: string; files: Bundle } {
  const branches = SANDBOX_ENTRIES.map((name) =>
    `if (Deno.args[0] === "${entryArgument(name)}") await import("./${name}.js");\nelse `
  );
  const start = `${form === "compiled" ? branches.join("") : ""}await import("./program.js");\n`;
  const id = createHash("sha256")
    .update(JSON.stringify([form, program, runtime, start, ...bundle]))
    .digest("hex").slice(0, 32);
  const facts = JSON.stringify({ form, program, id });
  const main = `globalThis.ollieBuild = { ...${facts}, folder: import.meta.dirname };\n${start}`;
  return { id, files: new Map([...bundle, ["main.js", main]]) };
}
