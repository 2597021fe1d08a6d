import { messageOf } from "../../lib/base/errors.ts";
import { settlesWithin } from "../../lib/base/waiting.ts";
import { warn } from "../../lib/cli/output.ts";
import type { SandboxClient } from "../../lib/toolclient/sandbox_client.ts";
import { withNotes } from "../../lib/tools/clip.ts";
import { failure } from "../../lib/tools/define_tool.ts";
import type { Tool, ToolResult } from "../../lib/tools/tool.ts";
import { onlyReads } from "../../lib/tools/tools.ts";
import { withProgress } from "./progress.ts";

/** If an audit takes longer, its notices are added to a later result. */
const AUDIT_MS = 10_000;

/** Runs an MCP client's tool calls in one sandbox, and delivers every notice and denial. */
export class Calls {
  readonly #running = new Set<Promise<ToolResult>>();
  /** Notices and denials to add to the next result. */
  readonly #unreported = new Set<string>();

  constructor(private readonly sandbox: SandboxClient) {}

  /** `show` is called with the last output line of a running command. */
  run(
    tool: Tool,
    args: unknown,
    signal: AbortSignal,
    show: (line: string) => void,
  ): Promise<ToolResult> {
    const running = this.#run(tool, args, signal, withProgress(this.sandbox, show))
      .finally(() => this.#running.delete(running));
    this.#running.add(running);
    return running;
  }

  async settled(): Promise<void> {
    await Promise.allSettled(this.#running);
  }

  /** Checks for files that tools changed and the host will later run, and queues the notices. */
  async audit(): Promise<void> {
    const notices = await this.sandbox.audit().catch((error) => [
      `could not check what the tools changed that will later run on the host: ${messageOf(error)}`,
    ]);
    for (const notice of notices) {
      warn(`toolsrv: ${notice}`);
      this.#unreported.add(notice);
    }
  }

  async #run(
    tool: Tool,
    args: unknown,
    signal: AbortSignal,
    sandbox: SandboxClient,
  ): Promise<ToolResult> {
    // Short, since the model types it back to `job`.
    const id = crypto.randomUUID().slice(-12);
    const result = await tool.run(args, { sandbox, id, signal })
      .catch((refusal) => failure(`Not run: ${messageOf(refusal)}`));
    if (!result.keepsRecord) sandbox.acknowledge(id);
    const messages = [
      ...result.notices ?? [],
      ...(result.denials ?? []).map(({ message }) => message),
      ...result.stopUnconfirmed ? [`job ${id}: ${result.text}`] : [],
    ];
    for (const line of messages) warn(`toolsrv: ${line}`);
    if (!onlyReads(tool.name)) await settlesWithin(this.audit(), AUDIT_MS);
    // A cancelled call gets no answer, so its messages go with the next result.
    if (signal.aborted) {
      for (const line of messages) this.#unreported.add(line);
      return result;
    }
    const notes = [...this.#unreported];
    this.#unreported.clear();
    return { ...result, text: withNotes(result.text, notes) };
  }
}
