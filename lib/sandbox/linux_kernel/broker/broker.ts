/** Passes each trapped call to its handler, under the rules that hold now. */
import { O_CLOEXEC } from "../../../host/ffi/libc_linux.ts";
import { PROCESS_ARGUMENT, SOCKET_CALLS } from "../plan/broker_filter.ts";
import type { BrokerPlan, BrokerRules } from "../plan/helper_plan.ts";
import { ATTRIBUTE_FORMS, serveAttribute } from "./files/attributes.ts";
import { encodePath } from "./calls/bytes.ts";
import type { Answer, Call } from "./calls/call.ts";
import { ENTRY_HANDLERS } from "./files/entries.ts";
import { E, fail } from "./calls/errors.ts";
import { FileRules } from "./files/file_rules.ts";
import { AT, system } from "./calls/kernel.ts";
import { serveOpen } from "./files/open.ts";
import { type FileContext, Paths } from "./files/paths.ts";
import { serveKill, serveOnProcess } from "./processes.ts";
import { Sockets } from "./sockets/sockets.ts";
import { openListenerList } from "./sockets/tcp_listeners.ts";
import { Terminals } from "./files/terminals.ts";

type Handler = (context: FileContext) => Answer;

/** Construct it before the broker confines itself. */
export class Broker {
  readonly sockets: Sockets;
  readonly #handlers = new Map<string, Handler>();
  readonly #sharedMemory: string;
  readonly #rulesFile: number;
  readonly #buffer = new Uint8Array(64 * 1024);
  readonly #decoder = new TextDecoder();
  #partialLine = "";
  #rules = new FileRules([]);
  /** The guest's process id. */
  guest = 0;

  constructor({ rulesFile, openNetwork, sharedMemory }: BrokerPlan) {
    this.#rulesFile = system("openat", AT.FDCWD, encodePath(rulesFile), O_CLOEXEC, 0);
    this.#sharedMemory = encodePath(sharedMemory);
    this.sockets = new Sockets(openNetwork, openListenerList());
    const terminals = new Terminals();
    const on = (name: string, handler: Handler): void => void this.#handlers.set(name, handler);
    for (const name of ["open", "openat", "creat"]) {
      on(name, (context) => serveOpen(context, terminals));
    }
    for (const [name, serve] of Object.entries(ENTRY_HANDLERS)) {
      on(name, (context) => serve(context, (index) => context.call.int(index)));
    }
    for (const [name, form] of Object.entries(ATTRIBUTE_FORMS)) {
      on(name, (context) => serveAttribute(context, form));
    }
    for (const name of SOCKET_CALLS) on(name, (context) => this.sockets[name](context));
    for (const [name, index] of Object.entries(PROCESS_ARGUMENT)) {
      on(name, ({ call }) => serveOnProcess(call.int(index), this.guest));
    }
    on("kill", ({ call }) => serveKill(call.int(0), this.guest));
  }

  serve(call: Call): Answer {
    this.#readNewRules();
    const handler = this.#handlers.get(call.name) ?? fail(E.NOSYS);
    return handler({ call, paths: new Paths(call, this.#sharedMemory), rules: this.#rules });
  }

  /** Runs before each call, so a rule holds as soon as toolsrv has appended it. */
  #readNewRules(): void {
    for (let count; (count = system("read", this.#rulesFile, this.#buffer, this.#buffer.length));) {
      const text = this.#decoder.decode(this.#buffer.subarray(0, count), { stream: true });
      const lines = (this.#partialLine + text).split("\n");
      this.#partialLine = lines.pop()!;
      if (lines.length === 0) continue;
      const { trees, ports } = JSON.parse(lines.at(-1)!) as BrokerRules;
      this.#rules = new FileRules(trees);
      this.sockets.ports = ports;
    }
  }
}
