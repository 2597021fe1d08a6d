// A parent for a local toolsrv. Runs each line of stdin in a sandbox, and prints what came of it.
import process from "node:process";
import { createInterface } from "node:readline";
import { localToolHost } from "../../lib/toolclient/hosts.ts";

const host = localToolHost();
const request = { cwd: Deno.cwd(), policy: { env: { pass: ["LENT", "UNLENT"] } } };
const context = () => ({ env: { LENT: "by the client" }, privatePaths: [] });
const workspace = host.sandbox("local", request, context);

for await (const command of createInterface({ input: process.stdin })) {
  const window = { offset: 0, maxBytes: 65536 };
  const { status, output } = await workspace.exec(crypto.randomUUID(), { command }, window);
  console.log(JSON.stringify({ status, output: new TextDecoder().decode(output) }));
}
await host.close();
