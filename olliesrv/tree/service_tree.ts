import { join } from "node:path";
import { directory } from "../../lib/9p/directories.ts";
import { textFile } from "../../lib/9p/files.ts";
import type { DirectoryNode } from "../../lib/9p/node.ts";
import { messageOf } from "../../lib/host/errors.ts";
import { dataFolder } from "../../lib/host/paths.ts";
import { VERSION } from "../../lib/host/version.ts";
import { localToolHost } from "../../lib/toolclient/local.ts";
import type { ToolHost } from "../../lib/toolclient/tool_host.ts";
import { BACKENDS } from "../providers/backends.ts";
import { Sessions } from "../session/sessions.ts";
import { HELP } from "./help.ts";
import { asLines, prettyJson } from "./report_files.ts";
import { sessionsDirectory } from "./sessions_directory.ts";

export interface Service {
  readonly root: DirectoryNode;
  /** Stops no turn: what is unfinished is recovered at the next start. */
  close(): Promise<void>;
}

async function describeHealth(toolHost: ToolHost, signal: AbortSignal): Promise<string> {
  try {
    const { host, controls } = await toolHost.facts(signal);
    const hosts = [{ name: "local", ...host }];
    return prettyJson({ version: VERSION, hosts, substrates: Object.keys(controls) });
  } catch (error) {
    signal.throwIfAborted();
    const hosts = [{ name: "local", error: messageOf(error) }];
    return prettyJson({ version: VERSION, hosts, substrates: [] });
  }
}

/** Loads the sessions and takes up their work. The caller holds the data folder's lock. */
export function openService({ privatePaths }: { privatePaths: string[] }): Promise<Service> {
  const host = localToolHost();
  const sessions = new Sessions(join(dataFolder(), "sessions"), { host, privatePaths });
  return Promise.resolve({
    root: directory({
      name: "/",
      children: [
        textFile({ name: "backends", read: () => asLines(Object.keys(BACKENDS)) }),
        textFile({ name: "health", read: (signal) => describeHealth(host, signal) }),
        textFile({ name: "help", read: () => HELP }),
        sessionsDirectory(sessions),
      ],
    }),
    async close() {
      sessions.close();
      await host.close();
    },
  });
}
