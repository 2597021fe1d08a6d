import { attempt } from "../../../base/errors.ts";
import { ownMountinfo } from "../../../host/files/mount_table.ts";
import { linux } from "../../../host/processes/os_linux.ts";
import { spawnPiped } from "../../../host/processes/piped_child.ts";
import type { SelfCommand } from "../../../host/self.ts";
import { killOrphans, liveGuests } from "../../linux_kernel/orphans.ts";

/** A helper, which does nothing until it is sent a plan, and then becomes the guest. */
export class HelperProcess {
  readonly process: Deno.ChildProcess;
  readonly #origin: string;

  constructor(command: SelfCommand) {
    this.#origin = originOf(command);
    linux.adoptOrphans();
    const { path, args, env } = command;
    this.process = spawnPiped([path, ...args], env);
    liveGuests.add(this.process.pid);
  }

  /** True if starting `command` now would give an equivalent helper. */
  matches(command: SelfCommand): boolean {
    return this.#origin === originOf(command);
  }

  /** `release` runs between the kill and the wait, to thaw a frozen process so that it can die. */
  async kill(release?: () => Promise<void>): Promise<void> {
    const { process } = this;
    attempt(() => process.kill("SIGKILL"));
    await release?.();
    await process.status;
    liveGuests.delete(process.pid);
    await killOrphans(process.pid);
  }

  /** Kills a helper that never got a plan, and closes its pipes, which have no other owner. */
  async discard(): Promise<void> {
    const { stdin, stdout, stderr } = this.process;
    await this.kill();
    await Promise.allSettled([stdin.close(), stdout.cancel(), stderr.cancel()]);
  }
}

/** Includes the mount table: a helper's copy dates from its start, and must match the plan's. */
const originOf = (command: SelfCommand): string => JSON.stringify(command) + ownMountinfo();

/** Puts a command prefix before `command`. */
export function withPrefix(
  prefix: readonly string[],
  command: SelfCommand,
  env: Readonly<Record<string, string>> = {},
): SelfCommand {
  const [path, ...args] = [...prefix, command.path, ...command.args];
  return { path: path!, args, env: { ...env, ...command.env } };
}
