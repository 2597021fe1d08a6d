export interface Nudge {
  /** What the model did, to complete "the model ...". */
  readonly fault: string;
  readonly text: string;
}

/** The raw tool-call syntax of various models, which appears when a server fails to parse it. */
const CALL_MARKUP = new RegExp(
  [
    /<tool_calls?>\s*[{[<\w]/,
    /<function(?:_calls>|=[\w.-]+>)/,
    /<invoke name=/,
    /\[TOOL_(?:CALLS|REQUEST)\]/,
    /<[|｜](?:python_tag|tool[_▁]call|DSML)/,
    /\bto=functions\.\w/,
  ].map(({ source }) => source).join("|"),
);
const QUOTED_CODE = /```[^]*?```|`[^`\n]*`/g;
const BARE_CALL =
  /^(?:```\w*\s*)?\[?\s*\{\s*"name"\s*:\s*"([\w.-]+)"\s*,\s*"(?:arguments|parameters)"\s*:/;

/** The reminder for a reply without calls that is empty, or that has a call written as text. */
export function nudgeFor(reply: string, toolNames: readonly string[]): Nudge | undefined {
  const text = reply.trim();
  if (text === "") {
    return {
      fault: "replied with nothing",
      text: "Your reply was empty. Go on with the task, or give your final answer.",
    };
  }
  // Ignore code spans, where a real answer may quote such markup.
  const hasMarkup = CALL_MARKUP.test(text.replace(QUOTED_CODE, ""));
  if (hasMarkup || toolNames.includes(BARE_CALL.exec(text)?.[1] ?? "")) {
    return {
      fault: "wrote a tool call as text",
      text: "Your reply held a tool call as plain text, so nothing ran. " +
        "Make the call through the tool interface, or give your final answer without it.",
    };
  }
}
