import * as z from "zod";
import { shellQuote } from "../base/shell_quote.ts";
import { PATH_ALIASES, pathText } from "./arguments.ts";
import { defineTool } from "./define_tool.ts";
import { looksAround, posixPattern } from "./patterns.ts";
import { patternText, runSearch, searchPrelude } from "./search.ts";

function grepScript(given: string, path: string): string {
  const pattern = given.replace(/^\(\?i\)/, "");
  const flags = pattern === given ? "-nH" : "-nHi";
  const forRg = `${flags} -e ${shellQuote(pattern)}`;
  const forGrep = `${flags} -I -E -e ${shellQuote(posixPattern(pattern))}`;
  return `${searchPrelude(path)}
[ -e "$path" ] || { printf 'no such file or folder: %s\\n' "$path"; exit 2; }
if has rg; then
  one() { walk --no-heading ${forRg} "$@"; }
  all() { one .; }
else
  one() { grep ${forGrep} "$@"; }
  all() { files | xargs -0 grep ${forGrep} /dev/null; }
fi
one /dev/null
[ $? -lt 2 ] || { echo 'the pattern is a regular expression: put a backslash before a literal ( [ { * + or ?'; exit 2; }
if [ -d "$path" ]; then
  cd "$path" || exit 2
  all | LC_ALL=C sort -t: -k1,1 -k2,2n | tidy
else
  prefix=
  one "$path" | tidy
fi`;
}

export const grepTool = defineTool({
  name: "grep",
  description: "Find lines that match a regular expression. Skips ignored and binary files.",
  schema: z.strictObject({
    pattern: patternText.refine((text) => !looksAround(text), "look-around is not supported")
      .describe("Start with (?i) to ignore case"),
    path: pathText.optional().describe("File or folder; default the workspace"),
  }),
  aliases: { pattern: ["query", "regex"], path: [...PATH_ALIASES, "dir", "directory"] },
  run: ({ pattern, path = "." }, context) => runSearch(grepScript(pattern, path), context),
  recover: (_, context) => runSearch(undefined, context),
});
