import { Buffer } from "node:buffer";
import { join, resolve } from "node:path";
import * as z from "zod";
import { canonicalPath, isWithin } from "../../../lib/host/files/paths.ts";
import { entriesOf } from "../../../lib/host/files/probes.ts";
import { decodeUserText, readUserFile } from "../../../lib/host/files/user_file.ts";
import { FileError } from "../../../lib/protocol/errors.ts";
import { lineText, PATH_ALIASES } from "../../../lib/tools/arguments.ts";
import { decode, headOf, RESULT_BUDGET, withNotes } from "../../../lib/tools/clip.ts";
import { defineTool, failure, success } from "../../../lib/tools/define_tool.ts";
import type { Tool, ToolContext, ToolResult } from "../../../lib/tools/tool.ts";
import { configSubfolder } from "./folders.ts";
import { configSkillNames, SKILL_FILE, SKILL_NAME, WORKSPACE_SKILLS } from "./skills.ts";

const MAX_LISTED = 100;
const MAX_BYTES = 1024 * 1024;

interface Request {
  readonly name: string;
  readonly file?: string;
  readonly offset?: number;
}

function page(
  text: string,
  request: Request,
  notes: string[],
  { redact }: ToolContext,
): ToolResult {
  const { offset = 0 } = request;
  const rest = Buffer.from(text).subarray(offset);
  const head = headOf(rest, RESULT_BUDGET, redact);
  const next = JSON.stringify({ ...request, offset: offset + head.length });
  const more = head.length < rest.length ? [`skill ${next} reads on`] : [];
  return success(withNotes(decode(head), [...more, ...notes]) || "(empty)");
}

function filesBelow(folder: string, depth = 3): string[] {
  return entriesOf(folder).filter(({ name }) => !name.startsWith(".")).slice(0, MAX_LISTED)
    .flatMap(({ name, isDirectory }) => {
      if (!isDirectory) return [name];
      const below = depth > 0 ? filesBelow(join(folder, name), depth - 1) : [];
      return below.map((file) => `${name}/${file}`);
    }).sort().slice(0, MAX_LISTED);
}

/** Reads outside the sandbox, so the path must stay in the skill's folder after resolving links. */
function fromConfig(request: Request, context: ToolContext): ToolResult {
  const { name, file = SKILL_FILE } = request;
  const folder = canonicalPath(join(configSubfolder("skills"), name));
  const path = canonicalPath(resolve(folder, file));
  const hidden = path.slice(folder.length).includes("/.");
  // SKILL.md itself may be a link, as dotfile managers make them.
  if (file !== SKILL_FILE && (!isWithin(path, folder) || hidden)) {
    return failure(`${file} is hidden, or outside the folder of the skill ${name}.`);
  }
  const text = readUserFile(path);
  const others = filesBelow(folder).filter((other) => other !== SKILL_FILE).join(", ");
  if (text === undefined) return failure(`${name} has no ${file}. It has: ${others || SKILL_FILE}`);
  const note = `This skill's other files are outside the sandbox. Get one with skill's file, ` +
    `and to run it, write it to $TMPDIR first: ${others}`;
  return page(text, request, others && file === SKILL_FILE ? [note] : [], context);
}

async function load(request: Request, context: ToolContext): Promise<ToolResult> {
  const { sandbox, signal } = context;
  const { name, file = SKILL_FILE } = request;
  if (configSkillNames().includes(name)) return fromConfig(request, context);
  for (const parent of SKILL_NAME.test(name) ? WORKSPACE_SKILLS : []) {
    const path = `${parent}/${name}/${file}`;
    try {
      const { data, size } = await sandbox.readFile(path, 0, MAX_BYTES, signal);
      if (size > MAX_BYTES) return failure(`${path} is over 1 MiB; use read.`);
      return page(
        decodeUserText(data, path),
        request,
        [`Its files are in ${parent}/${name}`],
        context,
      );
    } catch (error) {
      if (!(error instanceof FileError && ["ENOENT", "ENOTDIR"].includes(error.code))) throw error;
    }
  }
  return failure(`No skill ${JSON.stringify(name)} has a ${file}. The system prompt lists skills.`);
}

export function skillTool(): Tool {
  return defineTool({
    name: "skill",
    description: "Load a skill that the system prompt lists, or one of its other files.",
    schema: z.strictObject({
      name: lineText,
      file: lineText.optional().describe(`A path in the skill's folder; default ${SKILL_FILE}`),
      offset: z.int().min(0).optional().describe("In bytes"),
    }),
    aliases: { name: ["skill"], file: ["path", ...PATH_ALIASES] },
    run: load,
    recover: load,
  });
}
