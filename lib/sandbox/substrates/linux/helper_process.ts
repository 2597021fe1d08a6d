import { attempt } from "../../../base/errors.ts";
import { ownMountinfo } from "../../../host/files/mount_table.ts";
import { linux } from "../../../host/processes/os_linux.ts";
import { PIPED_CHILD } from "../../../host/processes/piped_child.ts";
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
    this.process = new Deno.Command(path, { args, env, ...PIPED_CHILD }).spawn();
    liveGuests.add(this.process.pid);
  }

  /** Whether `command`, if it were started now, would give the same. */
  matches(command: SelfCommand): boolean {
    return this.#origin === originOf(command);
  }

  /** `release` runs between the kill and the wait, for what holds a frozen process back. */
  async kill(release?: () => Promise<void>): Promise<void> {
    const { process } = this;
    attempt(() => process.kill("SIGKILL"));
    await release?.();
    await process.status;
    liveGuests.delete(process.pid);
    await killOrphans(process.pid);
  }

  /** For one that never got a plan, whose pipes nobody else will close. */
  async discard(): Promise<void> {
    const { stdin, stdout, stderr } = this.process;
    await this.kill();
    await Promise.allSettled([stdin.close(), stdout.cancel(), stderr.cancel()]);
  }
}

/** A mount namespace is a copy of the mounts as they were, and a plan goes by those of now. */
const originOf = (command: SelfCommand): string => JSON.stringify(command) + ownMountinfo();

/** `command`, run through the words of `prefix`. */
export function withPrefix(
  prefix: readonly string[],
  command: SelfCommand,
  env: Readonly<Record<string, string>> = {},
): SelfCommand {
  const [path, ...args] = [...prefix, command.path, ...command.args];
  return { path: path!, args, env: { ...env, ...command.env } };
}
