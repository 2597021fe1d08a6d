import { Buffer } from "node:buffer";
import * as z from "zod";
import { shellQuote } from "../../../lib/base/shell_quote.ts";
import { runCommand } from "../../../lib/tools/command.ts";
import { defineTool, failure } from "../../../lib/tools/define_tool.ts";
import type { Tool } from "../../../lib/tools/tool.ts";
import { asDescription } from "./description.ts";

const TIMEOUT_MS = 600_000;
const HEADER_LINES = 30;
const MAX_SCRIPT_BYTES = 64 * 1024;
/** The command is a single argument to the shell, and Linux limits an argument to 128 KiB. */
const MAX_COMMAND_BYTES = 127 * 1024;

const DESCRIPTION = /^\s*(?:#|\/\/)\s*description\s*:\s*(\S.*)$/i;

const plainText = z.string().refine((text) => !text.includes("\0"), "must not hold a NUL");

/** The `#!` program, else the sandbox's shell. Run explicitly, since TMPDIR may be noexec. */
function interpreterOf(script: string): string {
  const words = /^\s*#!(.*)/.exec(script)?.[1]?.trim();
  if (!words) return '"${BASH:-sh}"';
  const [program = "", rest = ""] = words.split(/\s+(.*)/);
  return [program, rest].filter(Boolean).map(shellQuote).join(" ");
}

/** Embeds the script in the command, since no sandbox, local or remote, can read its file. */
function commandFor(name: string, script: string, args: string[], stdin: string): string {
  const file = `"$ollie_script"/${shellQuote(name)}`;
  return [
    'ollie_script=$(mktemp -d "${TMPDIR:-/tmp}/tool.XXXXXX") || exit 126',
    `trap 'rm -rf "$ollie_script"' EXIT`,
    `printf %s ${shellQuote(script)} >${file} || exit 126`,
    [`printf %s ${shellQuote(stdin)} |`, interpreterOf(script), file, ...args.map(shellQuote)]
      .join(" "),
  ].join("\n");
}

/** Makes a tool of `script`, the text of `fileName`. Throws if the script is not a valid tool. */
export function scriptTool(name: string, fileName: string, script: string): Tool {
  if (script.includes("\0")) throw new Error("it holds a NUL byte; a tool must be a text script");
  if (Buffer.byteLength(shellQuote(script)) > MAX_SCRIPT_BYTES) {
    throw new Error("it is over the limit of 64 KiB; shorten it");
  }
  const description = script.split("\n", HEADER_LINES)
    .flatMap((line) => DESCRIPTION.exec(line)?.[1]?.trim() ?? []).join(" ");
  if (!description) {
    throw new Error(`add a line "# description: WHAT IT DOES" to its first ${HEADER_LINES} lines`);
  }
  if (/^\s*```/.test(script)) throw new Error("it begins with ```; remove the fence lines");
  return defineTool({
    name,
    description: asDescription(description),
    schema: z.strictObject({
      args: z.array(plainText).optional().describe("Its arguments; no shell expands them"),
      stdin: plainText.optional(),
    }),
    aliases: { args: ["arguments", "argv"], stdin: ["input"] },
    async run({ args = [], stdin = "" }, context) {
      const command = commandFor(fileName, script, args, stdin);
      return Buffer.byteLength(command) > MAX_COMMAND_BYTES
        ? failure("Nothing was run. The arguments are too long; put the data in a file.")
        : await runCommand({ command, timeoutMs: TIMEOUT_MS }, context);
    },
    recover: (_, context) => runCommand(undefined, context),
  });
}
