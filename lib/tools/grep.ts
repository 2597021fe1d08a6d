import * as z from "zod";
import { PATH_ALIASES, pathText } from "./arguments.ts";
import { defineTool } from "./define_tool.ts";
import { patternText, runSearch } from "./search.ts";

export const grepTool = defineTool({
  name: "grep",
  description: "Find lines that match a regular expression. Skips ignored and binary files.",
  schema: z.strictObject({
    pattern: patternText.describe("Start with (?i) to ignore case"),
    path: pathText.optional().describe("File or folder; default the workspace"),
  }),
  aliases: { pattern: ["query", "regex"], path: [...PATH_ALIASES, "dir", "directory"] },
  run: ({ pattern, path = "." }, context) => runSearch({ tool: "grep", pattern, path }, context),
  recover: (_, context) => runSearch(undefined, context),
});
