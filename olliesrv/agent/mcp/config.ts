import * as z from "zod";
import { describeFaults } from "../../../lib/base/schemas.ts";
import { isRecord } from "../../../lib/tools/arguments.ts";

const SERVER_NAME = /^(?=.{1,24}$)[A-Za-z0-9]+([_-][A-Za-z0-9]+)*$/;

const word = z.string().refine((text) => !text.includes("\0"), "holds a NUL character").refine(
  (text) => !/^\$\{\w+\}$/.test(text),
  "variables are not expanded here; hand one to the sandbox with the policy's env.pass",
);
const seconds = z.number().positive().max(86_400);
const common = { timeout: seconds.default(120), startTimeout: seconds.default(30) };

const stdioServer = z.strictObject({
  ...common,
  type: z.literal("stdio").optional(),
  command: word.min(1),
  args: z.array(word).default([]),
  env: z.record(z.string().regex(/^[A-Za-z_]\w*$/), word).default({}),
});
const httpServer = z.strictObject({
  ...common,
  type: z.enum(["http", "streamable-http"]).optional(),
  url: z.string().refine((text) => {
    const url = URL.parse(text);
    return url && /^https?:$/.test(url.protocol) && !url.username && !url.password &&
      !text.includes("${");
  }, "must be an http or https URL with no user, password or variable; put a key in headers"),
  headers: z.record(z.string().regex(/^[\w-]+$/), z.string()).default({}),
});

export type StdioConfig = z.infer<typeof stdioServer>;
export type HttpConfig = z.infer<typeof httpServer>;
export type ServerConfig = StdioConfig | HttpConfig;

/** Returns the valid entries of `mcpServers`. Problems never quote a value, which may be a key. */
export function readServers(
  config: unknown,
): { servers: Map<string, ServerConfig>; problems: string[] } {
  const servers = new Map<string, ServerConfig>();
  if (config === undefined) return { servers, problems: [] };
  if (!isRecord(config)) {
    return {
      servers,
      problems: ['mcpServers must be an object, such as {"NAME": {"command": "PROGRAM"}}'],
    };
  }
  const problems: string[] = [];
  for (const [name, given] of Object.entries(config)) {
    const { data, error } = (isRecord(given) && "url" in given ? httpServer : stdioServer)
      .safeParse(given);
    const faults = error ? [describeFaults(error)] : [];
    if (!SERVER_NAME.test(name)) {
      faults.push("name it with at most 24 letters and digits, with single - or _ between them");
    }
    if (data && faults.length === 0) {
      servers.set(name, data);
    } else problems.push(`MCP server ${name}: ${faults.join("; ")}`);
  }
  return { servers, problems };
}
