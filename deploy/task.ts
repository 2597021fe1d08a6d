import type { Command } from "../lib/cli/command.ts";
import { runProgram } from "../lib/cli/program.ts";

/** Runs `command` as `deno task NAME`, and exits. */
export async function runTask(name: string, command: Command): Promise<never> {
  Deno.exit(
    await runProgram({
      name: "deno task",
      description: command.description,
      commands: { [name]: { summary: "", load: () => Promise.resolve({ default: command }) } },
      examples: command.examples,
    }, [name, ...Deno.args]),
  );
}
