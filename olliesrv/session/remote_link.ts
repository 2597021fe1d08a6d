import { attempt, messageOf } from "../../lib/base/errors.ts";
import { settlesWithin } from "../../lib/base/waiting.ts";
import type { Remote } from "../../lib/policy/policy.ts";
import { SSH_VARIABLES } from "../../lib/policy/variables.ts";
import type { LinkedHost } from "../../lib/toolclient/linked_host.ts";
import { Repeats } from "./repeats.ts";
import type { Session } from "./session.ts";
import type { LinkUser } from "./tool_hosts.ts";

const CONFIRM_MS = 3000;

/** A session's dealings with a host that may be out of reach. */
export class RemoteLink implements LinkUser {
  readonly #repeats = new Repeats();
  readonly #killing = new Set<string>();

  constructor(private readonly session: Session, readonly target: Remote) {
    session.deps.hosts.use(target, this);
  }

  get host(): LinkedHost {
    return this.session.deps.hosts.use(this.target, this);
  }

  sshVariables(): Record<string, string> | undefined {
    return this.session.access.lentOf(SSH_VARIABLES);
  }

  onProgress(line: string): void {
    if (this.session.busy && this.#repeats.admits(line)) this.#tell(line);
  }

  onChange(line: string): void {
    this.#repeats.forget();
    if (this.session.busy) this.#tell(line);
  }

  beginTurn(): void {
    this.#repeats.forget();
    this.deliverStops();
  }

  /** Whether the host did `work` soon. If not, the request goes on waiting for the link. */
  async confirms(work: Promise<void>): Promise<boolean> {
    const patience = this.host.linkState().trouble === undefined ? CONFIRM_MS : 0;
    if (!await settlesWithin(work, patience)) return false;
    await work;
    return true;
  }

  /** Sends each stop that the host has yet to confirm, and journals its arrival. */
  deliverStops(): void {
    const { session, target: { host } } = this;
    for (const id of session.history.owedStops) {
      if (this.#killing.has(id)) continue;
      this.#killing.add(id);
      session.tools.sandbox.kill(id).then(
        () => {
          this.#tell(`the stop has reached ${host}, and the command is no longer running`);
          return session.append({ type: "stopDelivered", id });
        },
        (error) => this.#tell(`the stop has not reached ${host}: ${messageOf(error)}`),
      ).catch(() => {}).finally(() => this.#killing.delete(id));
    }
  }

  #tell(text: string): void {
    attempt(() => this.session.notify(text));
  }
}
