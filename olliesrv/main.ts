import { runProgram } from "../lib/cli/program.ts";
import { olliesrvProgram } from "./frontends/cli/program.ts";

const [first, ...rest] = Deno.args;
Deno.exit(
  first === "toolsrv"
    ? await runProgram((await import("../toolsrv/cli/program.ts")).toolsrvProgram, rest)
    : await runProgram(olliesrvProgram, Deno.args),
);
