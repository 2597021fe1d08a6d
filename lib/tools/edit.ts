import * as z from "zod";
import { sha256 } from "../base/bytes.ts";
import { MAX_FILE_BYTES } from "../protocol/files.ts";
import { applyEdits } from "./apply_edits.ts";
import { PATH_ALIASES, pathText } from "./arguments.ts";
import { defineTool, failure, success } from "./define_tool.ts";
import { changeOf } from "./file_change.ts";
import { recoverWrite, tooLarge, writeOnce } from "./write.ts";

const edited = (path: string): string => `Edited ${path}.`;

export const editTool = defineTool({
  name: "edit",
  description: "Replace text in a file. Each old must match exactly once. " +
    "Edits apply in order, all or none.",
  schema: z.strictObject({
    path: pathText,
    edits: z.array(z.strictObject({
      old: z.string().min(1, "must not be empty; write creates a file"),
      new: z.string(),
    })).min(1),
  }),
  aliases: {
    path: PATH_ALIASES,
    old: ["old_string", "oldString", "old_str", "old_text", "oldText"],
    new: ["new_string", "newString", "new_str", "new_text", "newText"],
  },
  async run({ path, edits }, context) {
    const { sandbox, signal } = context;
    const { data, size } = await sandbox.readFile(path, 0, MAX_FILE_BYTES, signal);
    if (size > MAX_FILE_BYTES) return tooLarge(path);
    if (data.includes(0)) return failure(`${path} is binary or UTF-16; change it with bash.`);
    const changed = applyEdits(data, edits);
    if (changed.length > MAX_FILE_BYTES) return tooLarge(path);

    await writeOnce(context, path, changed, { ifSha256: await sha256(data) });
    const text = (bytes: Uint8Array): string => new TextDecoder().decode(bytes);
    return { ...success(edited(path)), change: changeOf(path, text(data), text(changed)) };
  },
  recover: ({ path }, context) => recoverWrite(context, () => edited(path)),
});
