/** Exposes the model's tools as an MCP server. */
import {
  type CallToolResult,
  ProtocolError,
  ProtocolErrorCode,
  Server,
  type ServerContext,
  type ToolAnnotations,
} from "@modelcontextprotocol/server";
import { VERSION } from "../../lib/base/version.ts";
import type { ToolResult } from "../../lib/tools/tool.ts";
import { onlyReads, TOOLS } from "../../lib/tools/tools.ts";
import type { Calls } from "./calls.ts";
import { PROGRESS_MS } from "./progress.ts";

function annotationsOf(name: string): ToolAnnotations {
  const readOnlyHint = onlyReads(name);
  return {
    readOnlyHint,
    destructiveHint: !readOnlyHint,
    idempotentHint: readOnlyHint || name === "write",
    openWorldHint: name === "bash",
  };
}

function contentOf({ text, images = [], isError }: ToolResult): CallToolResult {
  const pictures = images.map(({ mediaType, data }) => (
    { type: "image" as const, mimeType: mediaType, data }
  ));
  return { content: [{ type: "text", text }, ...pictures], isError };
}

/** Notifies even while a call has no output, since clients reset their timeout at each one. */
function reportProgress({ mcpReq }: ServerContext, latest: () => string): Disposable {
  const progressToken = mcpReq._meta?.progressToken;
  let progress = 0;
  const timer = setInterval(() => {
    if (progressToken === undefined || mcpReq.signal.aborted) return;
    const params = { progressToken, progress: ++progress, message: latest() || "running" };
    // This fails only when the connection has ended, which ends the call too.
    mcpReq.notify({ method: "notifications/progress", params }).catch(() => {});
  }, PROGRESS_MS);
  return { [Symbol.dispose]: () => clearInterval(timer) };
}

/** Uses the SDK's low-level `Server`, because each tool repairs and validates its own arguments. */
export function toolServer(calls: Calls, instructions: string): Server {
  const server = new Server(
    { name: "toolsrv", title: "Ollie's sandboxed tools", version: VERSION },
    { capabilities: { tools: {} }, instructions },
  );
  server.setRequestHandler("tools/list", () => ({
    tools: TOOLS.map(({ name, description, parameters }) => ({
      name,
      description,
      inputSchema: { ...parameters, type: "object" as const },
      annotations: annotationsOf(name),
    })),
  }));
  server.setRequestHandler("tools/call", async ({ params }, context) => {
    const tool = TOOLS.find(({ name }) => name === params.name);
    if (!tool) {
      const names = TOOLS.map(({ name }) => name).join(", ");
      throw new ProtocolError(
        ProtocolErrorCode.InvalidParams,
        `There is no tool named ${JSON.stringify(params.name)}. Use one of: ${names}.`,
      );
    }
    let latest = "";
    using _progress = reportProgress(context, () => latest);
    const { signal } = context.mcpReq;
    return contentOf(
      await calls.run(tool, params.arguments ?? {}, signal, (line) => latest = line),
    );
  });
  return server;
}
