import { describeSize } from "../../lib/base/bytes.ts";

export const MAX_PROMPT_BYTES = 8 * 1024 * 1024;
export const PROMPT_TOO_LONG = `a prompt has at most ${describeSize(MAX_PROMPT_BYTES)}; ` +
  "name a file for the agent to read";
