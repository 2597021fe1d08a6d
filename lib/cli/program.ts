import { messageOf, UsageError, UserError } from "../base/errors.ts";
import { VERSION } from "../base/version.ts";
import { type Command, parseInvocation } from "./command.ts";
import { EXIT_BROKEN_PIPE } from "./exit_codes.ts";
import { print, warn } from "./output.ts";

export interface Program {
  readonly name: string;
  readonly description: string;
  /** Loaded on demand, so that a command pays only for its own code. */
  readonly commands: Readonly<
    Record<string, { summary: string; load(): Promise<{ default: Command }> }>
  >;
  readonly examples: readonly string[];
}

function table(rows: [string, string][]): string {
  const width = Math.max(...rows.map(([left]) => left.length));
  return rows.map(([left, right]) => `  ${left.padEnd(width)}  ${right}`).join("\n");
}

function examples(lines: readonly string[]): string {
  return `Examples:\n${lines.map((line) => `  ${line}`).join("\n")}`;
}

function programHelp(program: Program): string {
  return [
    `Usage: ${program.name} COMMAND [FLAGS]`,
    program.description,
    table(Object.entries(program.commands).map(([name, { summary }]) => [name, summary])),
    `Every command takes --help. ${program.name} --version prints the version.`,
    examples(program.examples),
  ].join("\n\n");
}

function commandHelp(title: string, command: Command): string {
  const flags = Object.entries(command.flags).map(([name, flag]): [string, string] => [
    `${flag.short ? `-${flag.short}, ` : ""}--${name}${flag.value ? ` ${flag.value}` : ""}`,
    flag.help + (flag.repeats ? " (repeatable)" : ""),
  ]);
  return [
    `Usage: ${title} ${command.usage}`.trimEnd(),
    command.description,
    ...flags.length > 0 ? [table(flags)] : [],
    examples(command.examples),
  ].join("\n\n");
}

/** The error to report when `os` is not supported. */
export function refusalFor(os: string): UserError | undefined {
  if (os !== "windows") return undefined;
  return new UserError(
    "Windows itself is not supported. Run `wsl --install`, and use Ollie in WSL2",
  );
}

/** Runs the command that `args` name, reports its failure, and returns the exit code. */
export async function runProgram(program: Program, args: string[]): Promise<number> {
  const [name, ...rest] = args[0] === "help" && args[1] ? [args[1], "--help"] : args;
  const entry = name && Object.hasOwn(program.commands, name) ? program.commands[name] : undefined;
  const title = entry ? `${program.name} ${name}` : program.name;
  try {
    if (name === "--version") print(`${program.name} ${VERSION}`);
    else if (name === "--help" || name === "-h" || name === "help") print(programHelp(program));
    else if (name === undefined) {
      warn(programHelp(program));
      return 2;
    } else if (!entry) throw new UsageError(`unknown command ${name}`);
    else {
      const refusal = refusalFor(Deno.build.os);
      if (refusal) throw refusal;
      const command = (await entry.load()).default;
      const { help, flags, operands } = parseInvocation(command, rest);
      if (!help) return await command.run(flags, operands);
      print(commandHelp(title, command));
    }
    return 0;
  } catch (error) {
    if (error instanceof Deno.errors.BrokenPipe) return EXIT_BROKEN_PIPE;
    warn(`${program.name}: ${messageOf(error)}`);
    if (error instanceof UsageError) warn(`See: ${title} --help`);
    if (error instanceof UserError) return error.exitCode;
    if (Deno.env.get("OLLIE_DEBUG") && error instanceof Error) warn(error.stack ?? "");
    return 1;
  }
}
