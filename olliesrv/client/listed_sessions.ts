import type { Client } from "../../lib/9p/client/client.ts";
import type { ListedSession } from "../tree/session_list.ts";

/** The service's sessions, the most recently active last. */
export async function listedSessions(client: Client): Promise<ListedSession[]> {
  return (await client.readText("s/ps")).split("\n").filter(Boolean)
    .map((line): ListedSession => JSON.parse(line)).sort((a, b) => a.updated - b.updated);
}
