import * as z from "zod";
import { messageOf } from "../base/errors.ts";
import { describeFaults } from "../base/schemas.ts";
import { SandboxRefused } from "../policy/controls.ts";
import { FileError, SandboxLost } from "../protocol/errors.ts";
import { DENIES, MASK } from "../protocol/report_text.ts";
import { HostLost } from "../toolclient/caller.ts";
import { type Aliases, normalizeArgs } from "./arguments.ts";
import { withNotes } from "./clip.ts";
import type { Tool, ToolContext, ToolResult } from "./tool.ts";

export const success = (text: string): ToolResult => ({ text, isError: false });
export const failure = (text: string): ToolResult => ({ text, isError: true });

export function outcomeUnknown(reason: string): ToolResult {
  const cause = reason.replace(/\s*\n\s*/g, "; ").replace(/\.$/, "");
  return failure(`outcome unknown: ${cause}. Check what took effect before you repeat the call.`);
}

const DENIED = "The sandbox's policy or the file's mode forbids it.";
const FILE_ADVICE: Readonly<Record<string, string>> = {
  ENOENT: "Relative paths start where commands do; glob finds files.",
  EISDIR: "It is a folder; glob lists its files.",
  EACCES: DENIED,
  EPERM: DENIED,
  EROFS: DENIED,
  ECHANGED: "Nothing was written. Read the file again, then redo the change.",
};

function fileFailure({ code, message }: FileError, args: unknown): ToolResult {
  const place = args instanceof Object && "path" in args ? `${args.path}: ` : "";
  const explained = message.indexOf(`${DENIES} `);
  if (explained >= 0) {
    return {
      ...failure(`${place}${message}.`),
      denials: [{ message: message.slice(explained) }],
    };
  }
  return failure(`${place}${message.replace(/\.$/, "")}. ${FILE_ADVICE[code] ?? ""}`.trim());
}

const MASK_NOTE = "each ollie_hidden_… stands for a secret, which programs still get. " +
  "Written back to its own file it becomes that secret again; anywhere else, as in a pattern, it is useless";

const explainingMasks = (result: ToolResult): ToolResult =>
  MASK.test(result.text) && !result.text.includes("stands for a secret")
    ? { ...result, text: withNotes(result.text, [MASK_NOTE]) }
    : result;

type Action<Args> = (args: Args, context: ToolContext) => Promise<ToolResult>;

interface ToolDefinition<Args> {
  readonly name: string;
  readonly description: string;
  readonly schema: z.ZodType<Args>;
  readonly aliases?: Aliases;
  readonly run: Action<Args>;
  readonly recover: Action<Args>;
}

/** Makes a tool that validates its arguments and turns exceptions into failed results. */
export function defineTool<Args>(definition: ToolDefinition<Args>): Tool {
  const { name, description, schema, aliases = {} } = definition;
  const parameters = z.toJSONSchema(schema, {
    io: "input",
    // zod gives every integer a maximum, which costs tokens and bloats a local server's grammar.
    override: ({ jsonSchema }) => void delete jsonSchema.maximum,
  });
  delete parameters.$schema;
  const usage = Object.keys(parameters.properties ?? {})
    .map((key) => parameters.required?.includes(key) ? key : `${key}?`).join(", ");

  const guarded = (action: Action<Args>): Action<unknown> => async (args, context) => {
    const parsed = schema.safeParse(normalizeArgs(args, parameters, aliases));
    if (!parsed.success) {
      const faults = describeFaults(parsed.error);
      return failure(`Nothing was run. ${faults}. ${name} takes {${usage}}.`);
    }
    try {
      return explainingMasks(await action(parsed.data, context));
    } catch (error) {
      if (error instanceof SandboxRefused) throw error;
      if (error instanceof FileError) return fileFailure(error, parsed.data);
      if (error instanceof SandboxLost) {
        return { ...outcomeUnknown(error.message), keepsRecord: error instanceof HostLost };
      }
      return failure(context.signal.aborted ? "Stopped." : messageOf(error));
    }
  };
  return {
    name,
    description,
    parameters,
    normalize: (args) => normalizeArgs(args, parameters, aliases),
    run: guarded(async (args, context) =>
      context.signal.aborted
        ? failure("Stopped before it ran.")
        : await definition.run(args, context)
    ),
    recover: guarded(definition.recover),
  };
}
