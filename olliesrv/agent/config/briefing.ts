import { Buffer } from "node:buffer";
import { basename, dirname, isAbsolute } from "node:path";
import { messageOf } from "../../../lib/base/errors.ts";
import { instructionFileIn } from "../../../lib/host/files/instruction_files.ts";
import { configFolder } from "../../../lib/host/files/paths.ts";
import { decodeUserText, readUserFile } from "../../../lib/host/files/user_file.ts";
import { shellQuote } from "../../../lib/base/shell_quote.ts";
import { SandboxRefused } from "../../../lib/policy/controls.ts";
import type { SandboxReport } from "../../../lib/protocol/reports.ts";
import type { SandboxClient } from "../../../lib/toolclient/sandbox_client.ts";
import { configSkills, listSkills, type SkillSource } from "./skills.ts";
import { INSTRUCTION_BYTES, type WorkspaceFile, workspaceFiles } from "./workspace_files.ts";

const TOTAL_BYTES = 3 * INSTRUCTION_BYTES;
const UNREADABLE = "the sandbox cannot read it; make it a regular file that the policy shows";

const INSTRUCTIONS_HEADING = "The user's standing instructions follow. Keep to them. Where two " +
  "disagree, the later one holds. A subfolder may have an AGENTS.md of its own: read it before " +
  "you work there.";
const SKILLS_HEADING = "Skills are instructions for a kind of task. When one fits, load it " +
  "before you start, with the skill tool, or by reading its path if it has one.";

export interface Briefing {
  readonly text: string;
  readonly problems: string[];
  /** True if `text` lists a skill. For `configTools`, which cannot see the workspace's skills. */
  readonly hasSkills: boolean;
}

type Instructions = Pick<WorkspaceFile, "path" | "bytes">;

function configInstructions(problems: string[]): Instructions[] {
  const path = instructionFileIn(configFolder());
  if (!path) return [];
  try {
    const text = readUserFile(path);
    if (text !== undefined) return [{ path, bytes: Buffer.from(text) }];
    problems.push(`${path} is a link to nothing; mend or remove it`);
  } catch (error) {
    problems.push(messageOf(error));
  }
  return [];
}

function whyUnread(path: string): string {
  return isAbsolute(path)
    ? "it is above the workspace, where the sandbox cannot read it; " +
      `to bring it in, pass --read ${shellQuote(path)}`
    : UNREADABLE;
}

/** Files nearest the workspace get the byte budget first, since they are the most specific. */
function instructionSections(files: Instructions[], problems: string[]): string[] {
  let left = TOTAL_BYTES;
  return files.toReversed().flatMap(({ path, bytes }) => {
    try {
      if (!bytes) throw new Error(whyUnread(path));
      const room = Math.min(left, INSTRUCTION_BYTES);
      if (room === 0) throw new Error(`nearer files fill all ${TOTAL_BYTES} bytes; shorten them`);
      const cut = bytes.length > room;
      const text = decodeUserText(bytes.subarray(0, room), "it", cut).trim();
      left -= Math.min(room, bytes.length);
      if (cut) problems.push(`only the first ${room} bytes of ${path} are used; shorten it`);
      return text ? [`## ${path}\n\n${text}${cut ? "\n[The rest is cut.]" : ""}`] : [];
    } catch (error) {
      problems.push(`${path} is left out: ${messageOf(error)}`);
      return [];
    }
  }).reverse();
}

function workspaceSkill({ path, bytes }: WorkspaceFile): SkillSource {
  const read = () => {
    if (!bytes) throw new Error(UNREADABLE);
    return decodeUserText(bytes, "it", true);
  };
  return { name: basename(dirname(path)), path, inWorkspace: true, read };
}

/** Builds the prompt's instructions and list of skills. The same files give the same text. */
export async function briefing(
  sandbox: SandboxClient,
  report: SandboxReport,
  signal: AbortSignal,
): Promise<Briefing> {
  const problems: string[] = [];
  const above = report.instructionsAbove ?? [];
  const found = await workspaceFiles(
    sandbox,
    above,
    report.dir === report.workspace ? "" : report.workspace,
    signal,
  ).catch((error) => {
    if (signal.aborted || error instanceof SandboxRefused) throw error;
    problems.push(`the project's instructions and skills are left out: ${messageOf(error)}`);
    return [];
  });
  const sections = instructionSections(
    [...configInstructions(problems), ...found.filter(({ kind }) => kind === "instructions")],
    problems,
  );
  const skills = await listSkills(
    [...configSkills(), ...found.filter(({ kind }) => kind === "skill").map(workspaceSkill)],
    problems,
  );
  const parts = [
    ...sections.length > 0 ? [INSTRUCTIONS_HEADING, ...sections] : [],
    ...skills.length > 0 ? ["## Skills", SKILLS_HEADING, skills.join("\n")] : [],
  ];
  return { text: parts.join("\n\n"), problems, hasSkills: skills.length > 0 };
}
