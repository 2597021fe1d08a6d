import { parseDocument } from "yaml";
import { TOO_DEEP } from "../../../lib/host/files/user_file.ts";
import { tooDeepAt } from "../../../lib/policy/yaml_depth.ts";

const FRONT_MATTER = /^\s*---[^\S\n]*\n([^]*?)^(?:---|\.\.\.)[^\S\n]*$/m;

/** The description in a SKILL.md's front matter. An error's message gives the cause and the fix. */
export function skillDescription(text: string): string {
  const found = FRONT_MATTER.exec(text);
  if (found?.index !== 0) {
    throw new Error("it has no front matter; begin it with the lines ---, description: …, ---");
  }
  // Skills written for other agents often leave a colon or a # in the description unquoted.
  const source = (found[1] ?? "").replace(/\u00a0/g, " ").replace(
    /^description:[ \t]+([^\s"'|>].*(?:\n[ \t]+\S.*)*)/im,
    (_, plain) => `description: ${JSON.stringify(plain)}`,
  );
  if (tooDeepAt(source)) throw new Error(`its front matter is ${TOO_DEEP}`);
  const document = parseDocument(source, { prettyErrors: false });
  const [broken] = document.errors;
  if (broken) throw new Error(`its front matter is not YAML: ${broken.message}`);
  const description = document.get("description");
  if (typeof description !== "string" || description.trim() === "") {
    throw new Error("its front matter has no description; add a line, description: WHEN TO USE IT");
  }
  return description;
}
