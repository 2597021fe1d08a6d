import * as z from "zod";
import { shellQuote } from "../base/shell_quote.ts";
import { pathText } from "./arguments.ts";
import { defineTool } from "./define_tool.ts";
import { globPattern } from "./patterns.ts";
import { patternText, runSearch, searchPrelude } from "./search.ts";

function globScript(pattern: string, path: string): string {
  // Start the walk at the pattern's literal leading folders.
  const folder = /^[^*?[{\\]*\//.exec(pattern)?.[0] ?? "";
  const rest = pattern.includes("/") ? pattern.slice(folder.length) || "**" : `**/${pattern}`;
  const start = folder.startsWith("/") ? folder : `${path.replace(/\/+$/, "")}/${folder}`;
  return `${searchPrelude(start)}
[ -d "$path" ] || { printf 'no such folder: %s\\n' "$path"; exit 2; }
cd "$path" || exit 2
if has rg; then walk --files .; else files | tr '\\0' '\\n'; fi |
  grep -a -E -e ${shellQuote(`^\\./${globPattern(rest)}$`)} | LC_ALL=C sort -u | tidy`;
}

export const globTool = defineTool({
  name: "glob",
  description: "List files that match a pattern, such as src/**/*.{c,h}. " +
    "One with no / matches at any depth. Skips ignored files.",
  schema: z.strictObject({
    pattern: patternText,
    path: pathText.optional().describe("Folder; default the workspace"),
  }),
  aliases: { pattern: ["glob"], path: ["dir", "directory"] },
  run: ({ pattern, path = "." }, context) => runSearch(globScript(pattern, path), context),
  recover: (_, context) => runSearch(undefined, context),
});
