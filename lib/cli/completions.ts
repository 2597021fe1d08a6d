/** Each script gets its candidates from the program, so completions always match its flags. */
import { UsageError } from "../base/errors.ts";
import { type Command, defineCommand } from "./command.ts";
import { print } from "./output.ts";
import type { Program } from "./program.ts";

const SCRIPTS: Readonly<Record<string, (name: string) => string>> = {
  bash: (name) =>
    `_${name}() {
  local IFS=$'\\n' word
  COMPREPLY=()
  while read -r word; do COMPREPLY+=("$(printf %q "$word")"); done < <(
    ${name} completions --words -- "\${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)
}
complete -o default -F _${name} ${name}`,
  zsh: (name) =>
    `_${name}() {
  local found=$(${name} completions --words -- "\${(@)words[2,CURRENT]}" 2>/dev/null)
  if [[ -n $found ]]; then compadd -- "\${(@f)found}"; else _files; fi
}
compdef _${name} ${name}`,
  fish: (name) =>
    `function __${name}_words
  set -l current (commandline -ct)
  ${name} completions --words -- (commandline -opc)[2..] "$current" 2>/dev/null
  or __fish_complete_path "$current"
end
complete -c ${name} -f -a '(__${name}_words)'`,
};

/** Suggests values for `flag`, or for the command's operand when no flag is given. */
export type Suggest = (command: string, flag?: string) => Promise<readonly string[]>;

async function candidates(
  program: Program,
  words: string[],
  suggest: Suggest,
): Promise<readonly string[]> {
  const [name = "", ...rest] = words;
  if (rest.length === 0) return [...Object.keys(program.commands), "--help", "--version"];
  if (!Object.hasOwn(program.commands, name) || rest.slice(0, -1).includes("--")) return [];
  if (name === "completions") return Object.keys(SCRIPTS);
  const { flags } = (await program.commands[name]!.load()).default;
  const before = /^--(.+)/.exec(rest.at(-2) ?? "")?.[1];
  if (before && flags[before]?.value) return flags[before].choices ?? await suggest(name, before);
  if (!rest.at(-1)!.startsWith("-")) return await suggest(name);
  return [...Object.keys(flags), "help"].map((flag) => `--${flag}`);
}

export function completionsCommand(
  program: Program,
  suggest: Suggest = () => Promise.resolve([]),
): Command {
  const { name } = program;
  return defineCommand({
    usage: "bash | zsh | fish",
    description: "Prints the script that sets up tab completion in a shell.",
    flags: { words: { help: "print what could complete the last operand; the scripts call this" } },
    examples: [
      `eval "$(${name} completions bash)"`,
      `eval "$(${name} completions zsh)"`,
      `${name} completions fish | source`,
    ],
    async run(flags, operands) {
      if (flags.words) {
        const found = (await candidates(program, operands, suggest))
          .filter((word) => word.startsWith(operands.at(-1) ?? ""));
        for (const word of found) print(word);
        return found.length > 0 ? 0 : 1;
      }
      const [shell = ""] = operands;
      if (operands.length !== 1 || !Object.hasOwn(SCRIPTS, shell)) {
        throw new UsageError("name one shell: bash, zsh or fish");
      }
      print(SCRIPTS[shell]!(name));
      return 0;
    },
  });
}
