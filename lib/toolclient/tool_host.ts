import type { ClientContext, SandboxRequest } from "../policy/policy.ts";
import type { Explanation, HostReport, Question } from "../protocol/reports.ts";
import type { SandboxClient } from "./sandbox_client.ts";

/** One toolsrv as its client sees it, however it is reached. */
export interface ToolHost {
  facts(signal?: AbortSignal): Promise<HostReport>;
  /** Throws a `UserError` unless `path` is a folder on the tool host. Starts no sandbox. */
  checkFolder(path: string): Promise<void>;
  /** What that sandbox would allow. Starts nothing. */
  why(request: SandboxRequest, question: Question): Promise<Explanation>;
  /**
   * Does no I/O. `key` is a session's permanent id and matches `[\w.-]{1,64}`. `context` is asked
   * at each call, and counts whenever a sandbox has to start.
   */
  sandbox(key: string, request: SandboxRequest, context: () => ClientContext): SandboxClient;
  /** Lets go of the toolsrv. One that was started as a child ends, and its sandboxes with it. */
  close(): Promise<void>;
}
