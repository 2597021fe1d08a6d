import { join } from "node:path";
import { messageOf } from "../../../lib/base/errors.ts";
import { exists, isFolder } from "../../../lib/host/files/probes.ts";
import { readUserFile } from "../../../lib/host/files/user_file.ts";
import { asDescription } from "./description.ts";
import { configSubfolder, namesIn } from "./folders.ts";

export const SKILL_FILE = "SKILL.md";
/** In order of precedence, after the config folder. */
export const WORKSPACE_SKILLS = [".agents/skills", ".claude/skills"];
export const SKILL_NAME = /^[\p{L}\p{N}_][\p{L}\p{M}\p{N}_. -]{0,63}$/u;
export const MAX_SKILLS = 100;

export interface SkillSource {
  /** The name of the skill's folder. */
  readonly name: string;
  readonly path: string;
  readonly inWorkspace: boolean;
  /** Returns the start of SKILL.md, at least its front matter. Throws if it cannot be read. */
  read(): string;
}

export function configSkillNames(): string[] {
  const folder = configSubfolder("skills");
  return namesIn(folder).filter((name) => exists(join(folder, name, SKILL_FILE)));
}

export function configSkills(): SkillSource[] {
  const folder = configSubfolder("skills");
  return namesIn(folder).filter((name) => isFolder(join(folder, name))).map((name) => {
    const path = join(folder, name, SKILL_FILE);
    const read = () => {
      const text = readUserFile(path);
      if (text === undefined) throw new Error("it does not exist; create it, spelled just so");
      return text;
    };
    return { name, path, inWorkspace: false, read };
  });
}

/** A prompt line for each valid skill. When two have the same name, the first wins. */
export async function listSkills(sources: SkillSource[], problems: string[]): Promise<string[]> {
  if (sources.length === 0) return [];
  const { skillDescription } = await import("./front_matter.ts");
  const lines = new Map<string, string>();
  for (const { name, path, inWorkspace, read } of sources) {
    if (lines.has(name)) continue;
    if (lines.size === MAX_SKILLS) {
      problems.push(`only ${MAX_SKILLS} skills are listed; those from ${path} on are left out`);
      break;
    }
    try {
      if (!SKILL_NAME.test(name)) {
        throw new Error("name its folder with at most 64 letters, digits, _, . or -");
      }
      const description = asDescription(skillDescription(read()));
      lines.set(name, `- ${name}${inWorkspace ? ` (${path})` : ""}: ${description}`);
    } catch (error) {
      problems.push(`the skill ${path} is left out: ${messageOf(error)}`);
    }
  }
  return [...lines.values()];
}
