import type { Program } from "../lib/cli/program.ts";

export const toolsrvProgram: Program = {
  name: "toolsrv",
  description: "Runs tools in a sandbox, and says truthfully what this host enforces.",
  commands: {
    run: { summary: "run one command in a sandbox", load: () => import("./cli/run.ts") },
    doctor: { summary: "show what this host enforces", load: () => import("./cli/doctor.ts") },
    apparmor: {
      summary: "print a profile that allows user namespaces on Ubuntu",
      load: () => import("./cli/apparmor.ts"),
    },
    why: { summary: "explain what a sandbox allows", load: () => import("./cli/why.ts") },
    mcp: {
      summary: "serve the sandboxed tools to another agent, over MCP",
      load: () => import("./cli/mcp.ts"),
    },
    serve: { summary: "serve sandboxes over 9P", load: () => import("./cli/serve.ts") },
    bridge: {
      summary: "join stdio to a lasting toolsrv, for ssh",
      load: () => import("./cli/bridge.ts"),
    },
    completions: { summary: "set up tab completion", load: () => import("./cli/completions.ts") },
  },
  examples: ["toolsrv run -- npm test", "toolsrv doctor"],
};
