import type { TargetFacts } from "../sandbox/contract/sandbox.ts";
import type { Explanation, Question } from "../sandbox/explain/explanation.ts";
import type { ClientContext, SandboxRequest } from "../policy/policy.ts";
import type { Workspace } from "./sandbox_client.ts";

/** One toolsrv as its client sees it, however it is reached. */
export interface ToolHost {
  facts(signal?: AbortSignal): Promise<TargetFacts>;
  /** Throws a `UserError` unless `path` is a folder on the tool host. Starts no sandbox. */
  checkFolder(path: string): Promise<void>;
  /** What that sandbox would allow. Starts nothing. */
  why(request: SandboxRequest, question: Question): Promise<Explanation>;
  /**
   * Does no I/O. `key` is a session's permanent id and matches `[\w.-]{1,64}`. `context` is asked
   * at each call, and counts whenever a sandbox has to start.
   */
  workspace(key: string, request: SandboxRequest, context: () => ClientContext): Workspace;
  /** Lets go of the toolsrv. One that was started as a child ends, and its sandboxes with it. */
  close(): Promise<void>;
}
