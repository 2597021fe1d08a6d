import type { ClientContext, SandboxRequest } from "../policy/policy.ts";
import type { Explanation, HostReport, Question } from "../protocol/reports.ts";
import type { SandboxClient } from "./sandbox_client.ts";

/** The client's interface to one toolsrv, over any link. */
export interface ToolHost {
  facts(signal?: AbortSignal): Promise<HostReport>;
  /** Throws a `UserError` unless `path` is a folder on the tool host. Starts no sandbox. */
  checkFolder(path: string): Promise<void>;
  /** Explains what such a sandbox would allow, without starting it. */
  why(request: SandboxRequest, question: Question): Promise<Explanation>;
  /**
   * Does no I/O. `key` is a session's permanent id and matches `[\w.-]{1,64}`. `context` is called
   * for each request, and its result is used whenever a sandbox has to start.
   */
  sandbox(key: string, request: SandboxRequest, context: () => ClientContext): SandboxClient;
  /** Disconnects. A toolsrv that was started as a child exits, and its sandboxes end with it. */
  close(): Promise<void>;
}
