import * as z from "zod";
import { FileError, SandboxLost } from "../protocol/errors.ts";
import { MAX_FILE_BYTES, type WriteOptions } from "../protocol/files.ts";
import { PATH_ALIASES, pathText } from "./arguments.ts";
import { defineTool, failure, outcomeUnknown, success } from "./define_tool.ts";
import { changeOf, MAX_CHANGE_LENGTH } from "./file_change.ts";
import type { ToolContext, ToolResult } from "./tool.ts";

export function tooLarge(path: string): ToolResult {
  return failure(`${path} is past the file tools' limit of 16 MiB; change it with bash.`);
}

/** The result of a write that a crash interrupted, from the tool host's record of it. */
export async function recoverWrite(
  { sandbox, id, signal }: ToolContext,
  describe: (created: boolean) => string,
): Promise<ToolResult> {
  const outcome = await sandbox.outcome(id, signal);
  if (outcome.kind === "written") return success(describe(outcome.created));
  if (outcome.kind === "failed") throw new FileError(outcome.code, outcome.message);
  return outcomeUnknown("the tool host has no record of the write");
}

/** Writes a file. An abort throws `SandboxLost`, since the write may still have happened. */
export async function writeOnce(
  { sandbox, id, signal }: ToolContext,
  path: string,
  data: Uint8Array,
  options?: WriteOptions,
): Promise<{ created: boolean }> {
  signal.throwIfAborted();
  return await sandbox.writeFile(id, path, data, options, signal).catch((error) => {
    if (!signal.aborted || error !== signal.reason) throw error;
    throw new SandboxLost("it was stopped before the tool host answered");
  });
}

const written = (path: string, created: boolean): string =>
  `${created ? "Created" : "Replaced"} ${path}.`;

export const writeTool = defineTool({
  name: "write",
  description: "Create a file with its folders, or replace all of its content.",
  schema: z.strictObject({ path: pathText, content: z.string() }),
  aliases: { path: PATH_ALIASES, content: ["contents", "text", "file_text"] },
  async run({ path, content }, context) {
    const data = new TextEncoder().encode(content);
    if (data.length > MAX_FILE_BYTES) return tooLarge(path);
    // The old content is only for the diff. Not awaiting it here saves a round trip.
    const reading = context.sandbox.readFile(path, 0, MAX_CHANGE_LENGTH, context.signal).catch(
      () => undefined,
    );
    const { created } = await writeOnce(context, path, data);
    const old = await reading;
    const whole = old && old.size === old.data.length
      ? new TextDecoder().decode(old.data)
      : undefined;
    const before = created ? null : whole;
    const change = before === undefined ? undefined : changeOf(path, before, content);
    return { ...success(written(path, created)), change };
  },
  recover: ({ path }, context) => recoverWrite(context, (created) => written(path, created)),
});
