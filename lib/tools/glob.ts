import * as z from "zod";
import { pathText } from "./arguments.ts";
import { defineTool } from "./define_tool.ts";
import { patternText, runSearch } from "./search.ts";

export const globTool = defineTool({
  name: "glob",
  description: "List files that match a pattern, such as src/**/*.{c,h}. " +
    "One with no / matches at any depth. Skips ignored files.",
  schema: z.strictObject({
    pattern: patternText,
    path: pathText.optional().describe("Folder; default the workspace"),
  }),
  aliases: { pattern: ["glob"], path: ["dir", "directory"] },
  run: ({ pattern, path = "." }, context) => runSearch({ tool: "glob", pattern, path }, context),
  recover: (_, context) => runSearch(undefined, context),
});
