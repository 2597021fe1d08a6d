import { UsageError } from "../../lib/base/errors.ts";
import { defineCommand } from "../../lib/cli/command.ts";
import { parseDuration } from "../../lib/cli/duration.ts";
import { continueFromPrivateCopy } from "../../lib/host/self.ts";
import { FROM_PARENT, openServiceSocket } from "../service/socket.ts";

const SANDBOX_IDLE = "OLLIE_SANDBOX_IDLE";

export default defineCommand({
  usage: "[--socket PATH] [--token-file FILE] [--idle DURATION]",
  description: "Runs commands in sandboxes for clients that hold its token, over 9P.\n" +
    "Prints the socket's path once it listens. olliesrv starts one by itself.",
  flags: {
    socket: {
      value: "PATH",
      help: "where to listen (default: toolsrv in the namespace directory)",
    },
    "token-file": {
      value: "FILE",
      help: "created if missing (default: toolsrv.token in the data folder); " +
        "- reads stdin, and exits at its end",
    },
    bridged: { help: "serve this host's bridges, at their socket and with their token" },
    idle: {
      value: "DURATION",
      help: "exit after this long with no client and no job (default: 30m; or never)",
    },
    "sandbox-idle": {
      value: "DURATION",
      help:
        `end a sandbox after this long with no call and no job (default: $${SANDBOX_IDLE}, or 5m)`,
    },
  },
  examples: [
    "toolsrv serve",
    "toolsrv serve --socket ~/run/tools --token-file ~/run/token --idle 2h",
  ],
  async run(flags, operands) {
    if (operands.length > 0) throw new UsageError(`serve takes no operand, such as ${operands[0]}`);
    if (flags.bridged && (flags.socket ?? flags["token-file"]) !== undefined) {
      throw new UsageError("--bridged has its own socket and token; leave those flags out");
    }
    const hasParent = flags["token-file"] === FROM_PARENT;
    const idleMs = parseDuration(flags.idle ?? (hasParent ? "never" : "30m"), "--idle");
    const sandboxIdleMs = flags["sandbox-idle"] === undefined
      ? parseDuration(Deno.env.get(SANDBOX_IDLE) || "5m", SANDBOX_IDLE)
      : parseDuration(flags["sandbox-idle"], "--sandbox-idle");
    await continueFromPrivateCopy("toolsrv");
    const { serveTools } = await import("../service/service.ts");
    using endpoint = flags.bridged
      ? await (await import("../bridge/folder.ts")).bridgedSocket()
      : await openServiceSocket(flags.socket, flags["token-file"]);
    await serveTools({
      ...endpoint,
      hasParent,
      retires: flags.bridged === true,
      idleMs,
      sandboxIdleMs,
    });
    return 0;
  },
});
