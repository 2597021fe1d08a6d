import { isDeepStrictEqual } from "node:util";
import type { NewSessionRequest } from "@agentclientprotocol/sdk";
import type { SandboxRequest } from "../../../lib/policy/policy.ts";

/** What the editor offered and does not get. Only an agent's file or a policy widens a session. */
export function offerNotices({ mcpServers, additionalDirectories }: NewSessionRequest): string[] {
  const notices = [];
  if (mcpServers.length > 0) {
    notices.push(
      `Ollie does not use the editor's MCP servers: ${mcpServers.map((s) => s.name).join(", ")}. ` +
        "To use one, name it under mcpServers in an agent's file, and pass --agent",
    );
  }
  if (additionalDirectories?.length) {
    notices.push(
      `the editor's other folders are not added to the sandbox: ${
        additionalDirectories.join(", ")
      }. Grant them with --drive or --policy`,
    );
  }
  return notices;
}

/** A loaded session keeps its sandbox, which may be weaker than the flags now ask for. */
export function loadNotices(kept: SandboxRequest, wanted: SandboxRequest | string): string[] {
  if (isDeepStrictEqual(kept, JSON.parse(JSON.stringify(wanted)))) return [];
  const place = kept.remote ? `${kept.remote.host}:${kept.cwd}` : kept.cwd;
  return [
    `this session keeps its own workspace, ${place}, and its own policy. ` +
    "Start a new one for the editor's present project and flags",
  ];
}
