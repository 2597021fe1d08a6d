import type { Program } from "../../lib/cli/program.ts";

export const toolsrvProgram: Program = {
  name: "toolsrv",
  description: "Runs tools in a sandbox, and says truthfully what this host enforces.",
  commands: {
    run: { summary: "run one command in a sandbox", load: () => import("./run.ts") },
    doctor: { summary: "show what this host enforces", load: () => import("./doctor.ts") },
    apparmor: {
      summary: "print a profile that allows user namespaces on Ubuntu",
      load: () => import("./apparmor.ts"),
    },
    why: { summary: "explain what a sandbox allows", load: () => import("./why.ts") },
    mcp: {
      summary: "serve the sandboxed tools to another agent, over MCP",
      load: () => import("./mcp.ts"),
    },
    serve: { summary: "serve sandboxes over 9P", load: () => import("./serve.ts") },
    bridge: {
      summary: "join stdio to a lasting toolsrv, for ssh",
      load: () => import("./bridge.ts"),
    },
    completions: { summary: "set up tab completion", load: () => import("./completions.ts") },
  },
  examples: ["toolsrv run -- npm test", "toolsrv doctor"],
};
