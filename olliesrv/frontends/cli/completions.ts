import { completionsCommand } from "../../../lib/cli/completions.ts";
import { findService } from "../../client/connect.ts";
import { olliesrvProgram } from "./program.ts";

/** The first column of a served file. Completion never starts the service. */
async function firstColumn(path: string): Promise<string[]> {
  await using client = (await findService({}))?.client;
  const text = await client?.readText(path) ?? "";
  return text.split("\n").filter(Boolean).map((line) => line.split("\t")[0]!);
}

export default completionsCommand(olliesrvProgram, (command, flag) => {
  if (flag === "session" || ((command === "attach" || command === "rm") && !flag)) {
    return firstColumn("s/idx");
  }
  return flag === "backend" ? firstColumn("backends") : Promise.resolve([]);
});
