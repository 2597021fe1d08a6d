import { join } from "node:path";
import { attempt, UsageError, UserError } from "../lib/base/errors.ts";
import { shellQuote } from "../lib/base/shell_quote.ts";
import { inert } from "../lib/base/terminal_text.ts";
import { envFilePath } from "../lib/host/files/env_file.ts";
import { removeTree } from "../lib/host/files/remove_tree.ts";
import { readUserFile } from "../lib/host/files/user_file.ts";
import { selfCommand } from "../lib/host/self.ts";
import { type Mode, pickModel } from "./pick_model.ts";
import { TEST, writeProject } from "./project.ts";

const USAGE = `usage: deno task demo [--live | --replay]

An agent fixes a failing test in a temporary project, with a local model server if one runs.
  --live     use the model that you have set up, which may be hosted and cost money
  --replay   play a script, even if a local server runs`;

const TASK = "`sh test.sh` fails. Fix the bug in sum.sh, then run the test again.";
const SANDBOX_REFUSED = 125;

let interrupted = false;

function parseMode(args: readonly string[]): Mode {
  if (args.length === 0) return "local";
  if (args.join() === "--live") return "live";
  if (args.join() === "--replay") return "replay";
  throw new UsageError(USAGE);
}

/** Points all of Ollie's folders into `root`, so that the demo leaves nothing behind. */
function isolate(root: string, mode: Mode): void {
  const settings = mode === "live" ? readUserFile(envFilePath()) : undefined;
  Deno.env.delete("OLLIE_LISTEN");
  Deno.env.set("OLLIE_NOTIFY", "off");
  Deno.env.set("OLLIE_OCI_ENGINE", "off");
  Deno.env.set("NAMESPACE", join(root, "ns"));
  Deno.env.set("OLLIE_CFG_PATH", join(root, "config"));
  Deno.env.set("OLLIE_DATA_PATH", join(root, "data"));
  if (!Deno.env.get("OLLIE_CACHE_PATH")) Deno.env.set("OLLIE_CACHE_PATH", join(root, "cache"));
  Deno.mkdirSync(join(root, "config"), { mode: 0o700 });
  if (settings) Deno.writeTextFileSync(envFilePath(), settings, { mode: 0o600 });
}

async function olliesrv(words: string[], cwd: string, output: "inherit" | "null"): Promise<number> {
  const { path, args, env } = await selfCommand("olliesrv", words);
  const options = { args, env, cwd, stdin: "null", stdout: output, stderr: output } as const;
  return (await new Deno.Command(path, options).spawn().status).code;
}

async function perform(root: string, mode: Mode): Promise<void> {
  const project = join(root, "project");
  writeProject(project);
  async function ask(heading: string, prompt: string): Promise<number> {
    console.log(`\n${heading}\n$ olliesrv ask ${shellQuote(prompt)}`);
    const code = await olliesrv(["ask", prompt], project, "inherit");
    if (interrupted) throw new UserError("interrupted", 130);
    if (code === SANDBOX_REFUSED) throw new UserError("this host gives no sandbox", code);
    return code;
  }

  await ask("1. The agent fixes a failing test.", TASK);
  const passes = await ask("2. The test, run again without the agent.", "!sh test.sh") === 0 &&
    attempt(() => Deno.readTextFileSync(join(project, "test.sh"))) === TEST;
  const outside = join(root, "outside.txt");
  const code = await ask("3. A write outside the project.", `!echo hi > ${shellQuote(outside)}`);

  if (code === 0 || attempt(() => Deno.lstatSync(outside))) {
    throw new UserError("the write outside the project was NOT refused; please report this");
  }
  if (!passes) {
    const hint = mode === "replay" ? "" : "; `deno task demo --replay` needs no model";
    throw new UserError(`the agent did not fix the test${hint}`);
  }
  console.log("\nThe test passes, and the write outside was refused.");
}

async function demo(mode: Mode): Promise<void> {
  // Ctrl-C also reaches the running client, which stops its turn. This process stays to clean up.
  Deno.addSignalListener("SIGINT", () => interrupted = true);
  const root = Deno.realPathSync(Deno.makeTempDirSync({ prefix: "ollie-demo-" }));
  try {
    isolate(root, mode);
    console.log(inert(await pickModel(mode)));
    await perform(root, mode).finally(() => olliesrv(["stop"], root, "null"));
  } finally {
    await removeTree(root);
  }
}

try {
  if (Deno.args.includes("--help")) console.log(USAGE);
  else await demo(parseMode(Deno.args));
} catch (error) {
  if (!(error instanceof UserError)) throw error;
  console.error(`demo: ${inert(error.message)}`);
  Deno.exit(error.exitCode);
}
