import { UserError } from "../../lib/base/errors.ts";
import { Turns } from "../../lib/base/mutex.ts";
import type { Result, WantedSandbox } from "../../lib/protocol/operations.ts";
import type { AuditNotices } from "../execs/audit_notices.ts";
import type { SandboxSlot } from "../execs/sandbox_slot.ts";
import { type Changes, changesBetween } from "./changes.ts";
import { checkNestedRepositories } from "./nested_repositories.ts";
import { restore } from "./restore.ts";
import { Scanner } from "./scanner.ts";
import { Store } from "./store.ts";

/** One key's checkpoints. The guest touches the workspace, and only toolsrv the store. */
export class Checkpoints {
  readonly #store: Store;
  #scanner?: Scanner;
  readonly #turns = new Turns();
  #closed = false;

  constructor(
    folder: string,
    private readonly slot: SandboxSlot,
    private readonly audits: AuditNotices,
  ) {
    this.#store = new Store(folder);
  }

  async take(wanted: WantedSandbox, signal: AbortSignal): Promise<Result<"checkpoint">> {
    const { sandbox: { files, report: { workspace } } } = await this.slot.running(wanted, signal);
    return await this.#inTurn(async () => {
      const scanner = this.#scanner?.workspace === workspace
        ? this.#scanner
        : new Scanner(this.#store, workspace);
      this.#scanner = undefined;
      const { repositories, ...taken } = await scanner.scan(files, signal);
      this.#scanner = scanner;
      const { policy } = wanted.request;
      this.audits.add(checkNestedRepositories(this.#store, { workspace, policy }, repositories));
      return taken;
    });
  }

  async diff(before: string, after: string): Promise<string> {
    const { diffText } = await import("./diff_text.ts");
    return await this.#inTurn(() => diffText(this.#store, this.#changes(before, after)));
  }

  async restore(wanted: WantedSandbox, before: string, after: string): Promise<Result<"restore">> {
    if (this.slot.frozen) throw new UserError("the sandbox is frozen; thaw it, and try again");
    const { sandbox: { files, report } } = await this.slot.running(wanted);
    return await this.#inTurn(async () => {
      const changes = this.#changes(before, after, report.workspace);
      return await restore(this.#store, files.tree, report.workspace, changes);
    });
  }

  /** Resolves once nothing will write to the store again. */
  async close(): Promise<void> {
    this.#closed = true;
    await this.#turns.take(() => {});
  }

  #changes(before: string, after: string, workspace?: string): Changes {
    const [first, second] = [this.#store.checkpoint(before), this.#store.checkpoint(after)];
    if (
      first.workspace !== second.workspace || first.workspace !== (workspace ?? first.workspace)
    ) {
      throw new UserError(
        `that checkpoint is of ${first.workspace}, and the workspace has moved since`,
      );
    }
    return changesBetween(this.#store, first.tree, second.tree);
  }

  #inTurn<T>(action: () => Promise<T>): Promise<T> {
    return this.#turns.take(() => {
      if (this.#closed) throw new UserError("the checkpoints were discarded");
      return action();
    });
  }
}
