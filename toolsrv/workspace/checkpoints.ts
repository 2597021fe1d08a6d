import { UserError } from "../../lib/base/errors.ts";
import { Mutex } from "../../lib/base/mutex.ts";
import type { Policy } from "../../lib/policy/policy.ts";
import type { Result } from "../../lib/protocol/operations.ts";
import type { Sandbox } from "../../lib/sandbox/contract/sandbox.ts";
import { changesBetween, type TreeDiff } from "./changes.ts";
import { checkNestedRepositories } from "./nested_repositories.ts";
import { restore } from "./restore.ts";
import { Scanner } from "./scanner.ts";
import { Store } from "./store.ts";

/** One session's checkpoints. Only the guest touches the workspace, and only toolsrv the store. */
export class Checkpoints {
  readonly #store: Store;
  #scanner?: Scanner;
  readonly #mutex = new Mutex();
  #closed = false;

  constructor(folder: string, private readonly onNotices: (notices: string[]) => void) {
    this.#store = new Store(folder);
  }

  async take(
    { files, report: { workspace } }: Sandbox,
    policy: Policy,
    signal: AbortSignal,
  ): Promise<Result<"checkpoint">> {
    return await this.#exclusively(async () => {
      const scanner = this.#scanner?.workspace === workspace
        ? this.#scanner
        : new Scanner(this.#store, workspace);
      this.#scanner = undefined;
      const { repositories, ...taken } = await scanner.scan(files, signal);
      this.#scanner = scanner;

      this.onNotices(checkNestedRepositories(this.#store, { workspace, policy }, repositories));
      return taken;
    });
  }

  async diff(before: string, after: string): Promise<string> {
    const { diffText } = await import("./diff_text.ts");
    return await this.#exclusively(() => diffText(this.#store, this.#changes(before, after)));
  }

  async restore(
    { files, report }: Sandbox,
    before: string,
    after: string,
  ): Promise<Result<"restore">> {
    return await this.#exclusively(async () => {
      const changes = this.#changes(before, after, report.workspace);
      return await restore(this.#store, files.tree, report.workspace, changes);
    });
  }

  /** Resolves once nothing will write to the store again. */
  async close(): Promise<void> {
    this.#closed = true;
    await this.#mutex.run(() => {});
  }

  #changes(before: string, after: string, workspace?: string): TreeDiff {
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

  #exclusively<T>(action: () => Promise<T>): Promise<T> {
    return this.#mutex.run(() => {
      if (this.#closed) throw new UserError("the checkpoints were discarded");
      return action();
    });
  }
}
