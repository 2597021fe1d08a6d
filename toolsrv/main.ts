import { runProgram } from "../lib/cli/program.ts";
import { toolsrvProgram } from "./program.ts";

if (import.meta.main) Deno.exit(await runProgram(toolsrvProgram, Deno.args));
