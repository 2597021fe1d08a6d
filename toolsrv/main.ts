import { runProgram } from "../lib/cli/program.ts";
import { toolsrvProgram } from "./cli/program.ts";

if (import.meta.main) Deno.exit(await runProgram(toolsrvProgram, Deno.args));
