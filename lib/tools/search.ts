import { shellQuote } from "../base/shell_quote.ts";
import { lineText } from "./arguments.ts";
import { runCommand } from "./command.ts";
import type { ToolContext, ToolResult } from "./tool.ts";

const SEARCH_TIMEOUT_MS = 120_000;

export const patternText = lineText.refine((text) => !text.includes("\n"), "must be one line");

/**
 * POSIX shell for grep and glob. `walk` runs rg over the current folder. `files` prints the same
 * files without rg, each as ./NAME and a NUL. `tidy` puts $prefix before each line, and cuts long ones.
 */
const FUNCTIONS = String.raw`
has() { command -v "$1" >/dev/null 2>&1; }
walk() { rg --no-config --hidden --no-require-git --color never -g '!.git' "$@"; }
unignored() {
  git -c core.fsmonitor=false "$@" ls-files -z -c -o --exclude-standard | xargs -0 sh -c '
    for f do
      if [ -L "./$f" ]; then :
      elif [ -f "./$f" ]; then printf "./%s\0" "$f"
      elif [ -d "./$f" ]; then find "./$f" -name .git -prune -o -type f -print0
      fi
    done' sh
}
files() {
  if has git && git rev-parse --git-dir >/dev/null 2>&1; then
    git check-ignore -q "$PWD" || { unignored; return; }
  elif has git && empty=$(mktemp -d); then
    git init -q --bare --template= "$empty" 2>/dev/null && unignored --git-dir="$empty" --work-tree=.
    rm -rf "$empty"
    return
  fi
  find . \( -name .git -o -name node_modules \) -prune -o -type f -print0
}
tidy() {
  prefix=$prefix awk '{
    sub(/^\.\//, ""); sub(/\r$/, "")
    print ENVIRON["prefix"] (length($0) > 500 ? substr($0, 1, 500) " [line cut]" : $0)
  }'
}
`;

/** Shell lines that define the search functions, $path, and the $prefix of the names below it. */
export function searchPrelude(path: string): string {
  const names = path.split("/").filter((name) => name !== "" && name !== ".");
  const prefix = (path.startsWith("/") ? "/" : "") + names.map((name) => `${name}/`).join("");
  // With ./ in front, no name is taken for an option or looked up in CDPATH.
  const operand = path.startsWith("/") ? path : `./${path.replace(/^(\.\/+)+/, "")}`;
  return `${FUNCTIONS}path=${shellQuote(operand)} prefix=${shellQuote(prefix)}\n`;
}

/** Runs `script`. With no script, attaches to the search that a crash interrupted. */
export async function runSearch(
  script: string | undefined,
  context: ToolContext,
): Promise<ToolResult> {
  const request = script ? { command: script, timeoutMs: SEARCH_TIMEOUT_MS } : undefined;
  const result = await runCommand(request, context);
  return result.isError || result.output
    ? result
    : { ...result, text: result.text.replace(/^(\(no output\))?/, "(no matches)") };
}
