import { bashTool } from "./bash.ts";
import { editTool } from "./edit.ts";
import { globTool } from "./glob.ts";
import { grepTool } from "./grep.ts";
import { jobTool } from "./job.ts";
import { readTool } from "./read.ts";
import type { Tool } from "./tool.ts";
import { writeTool } from "./write.ts";

export const TOOLS: readonly Tool[] = [
  bashTool,
  readTool,
  writeTool,
  editTool,
  grepTool,
  globTool,
  jobTool,
];

/** Whether a tool of this name changes no file. `skill` is olliesrv's own. */
export const onlyReads = (name: string): boolean =>
  ["read", "grep", "glob", "skill"].includes(name);
