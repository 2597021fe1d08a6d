import { parseArgs } from "node:util";
import { messageOf, UsageError } from "../base/errors.ts";

export interface Flag {
  /** The value's placeholder in help, such as `DIR`. A flag without one is boolean. */
  readonly value?: string;
  readonly repeats?: true;
  /** Used only for completion. The command must still validate the value. */
  readonly choices?: readonly string[];
  readonly short?: string;
  readonly help: string;
}

export type Flags = Readonly<Record<string, Flag>>;

export type FlagValues<F extends Flags> = {
  readonly [Name in keyof F]?: F[Name] extends { repeats: true } ? string[]
    : F[Name] extends { value: string } ? string
    : boolean;
};

export interface Command<F extends Flags = Flags> {
  /** What follows the command's name in help, such as `[FLAGS] PATH`. */
  readonly usage: string;
  readonly description: string;
  readonly flags: F;
  readonly examples: readonly string[];
  /** Stop parsing flags at the first operand. For a command that runs another command. */
  readonly operandsEndFlags?: true;
  /** Returns the exit code. */
  run(flags: FlagValues<F>, operands: string[]): Promise<number>;
}

export function defineCommand<const F extends Flags>(command: Command<F>): Command {
  return command as Command;
}

export interface Invocation {
  readonly help: boolean;
  readonly flags: FlagValues<Flags>;
  readonly operands: string[];
}

export function parseInvocation(command: Command, args: string[]): Invocation {
  const options = Object.fromEntries(
    Object.entries<Flag>({ ...command.flags, help: { short: "h", help: "" } }).map((
      [name, flag],
    ) => [name, {
      type: flag.value ? "string" as const : "boolean" as const,
      multiple: flag.repeats ?? false,
      ...flag.short && { short: flag.short },
    }]),
  );
  const { tokens } = parseArgs({ args, options, strict: false, tokens: true });
  const firstOperand = tokens.find((token) => token.kind === "positional");
  const end = command.operandsEndFlags && firstOperand ? firstOperand.index : args.length;
  const seen = new Set<string>();
  for (const token of tokens) {
    if (token.kind !== "option" || token.index >= end) continue;
    if (!Object.hasOwn(options, token.name)) throw new UsageError(`unknown flag ${token.rawName}`);
    // Otherwise a second --policy would silently replace the first.
    if (seen.has(token.name) && token.value !== undefined && !options[token.name]?.multiple) {
      throw new UsageError(`${token.rawName} is given twice; give it once`);
    }
    seen.add(token.name);
  }
  try {
    const parsed = parseArgs({ args: args.slice(0, end), options, allowPositionals: true });
    const { help, ...flags } = parsed.values;
    return {
      help: help === true,
      flags: flags as FlagValues<Flags>,
      operands: [...parsed.positionals, ...args.slice(end)],
    };
  } catch (error) {
    throw new UsageError(messageOf(error));
  }
}

export function noOperands([extra]: string[]): void {
  if (extra !== undefined) throw new UsageError(`unexpected argument ${extra}`);
}
