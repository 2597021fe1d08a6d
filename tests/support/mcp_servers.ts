import { mustRun, sharedFixture } from "./shared.ts";

const EVERYTHING = "@modelcontextprotocol/server-everything";

/** Installs the reference server into the world's workspace, and gives the path of its script. */
export async function installEverything(world) {
  const flags = ["--silent", "--no-audit", "--no-fund", "--ignore-scripts", "--prefer-offline"];
  const folder = await sharedFixture(
    "server-everything",
    (folder) =>
      mustRun("npm", ["install", ...flags, "--prefix", folder, `${EVERYTHING}@2026.8.31`]),
  );
  await mustRun("cp", ["-R", `${folder}/node_modules`, world.workspace]);
  return `node_modules/${EVERYTHING}/dist/index.js`;
}

/** A streamable HTTP server on loopback. `say` repeats its text and the key, and `hang` never ends. */
export function httpServer(key) {
  const seen = [];
  let session = 1;
  const server = Deno.serve({ hostname: "127.0.0.1", port: 0, onListen() {} }, async (request) => {
    const body = await request.text();
    const { id, method = request.method, params } = body ? JSON.parse(body) : {};
    seen.push(method);
    const given = request.headers.get("authorization");
    if (given !== `Bearer ${key}`) return new Response(`${given} is wrong`, { status: 403 });
    if (!body) return new Response(null, { status: 405 });
    if (method !== "initialize" && request.headers.get("mcp-session-id") !== `${session}`) {
      return new Response(null, { status: 404 });
    }
    if (id === undefined || params?.name === "hang") return new Response(null, { status: 202 });
    const result = {
      initialize: {
        protocolVersion: params?.protocolVersion,
        capabilities: { tools: {} },
        serverInfo: { name: "test", version: "1" },
      },
      "tools/list": {
        tools: ["say", "hang"].map((name) => ({ name, inputSchema: { type: "object" } })),
      },
      "tools/call": { content: [{ type: "text", text: `${params?.arguments?.text} to ${key}` }] },
    }[method] ?? {};
    return Response.json({ jsonrpc: "2.0", id, result }, {
      headers: { "mcp-session-id": session },
    });
  });
  return {
    url: `http://127.0.0.1:${server.addr.port}/mcp`,
    count: (method) => seen.filter((each) => each === method).length,
    expire: () => session++,
    [Symbol.asyncDispose]: () => server.shutdown(),
  };
}
