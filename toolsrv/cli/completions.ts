import { completionsCommand } from "../../lib/cli/completions.ts";
import { toolsrvProgram } from "./program.ts";

export default completionsCommand(toolsrvProgram);
