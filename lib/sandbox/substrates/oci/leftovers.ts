/**
 * When a container's monitor is killed, Podman 4.3 removes the container without telling its runtime.
 * Its cgroups then stay, and so does its first process if that was still waiting to start.
 */
import { join } from "node:path";
import { smallText } from "../../../host/files/probes.ts";
import { Engine } from "./engine.ts";

const runtimeFile = (stateFolder: string): string => join(stateFolder, "runtime");
export const idFileIn = (stateFolder: string): string => join(stateFolder, "container");

/** Call it before the container is made. */
export function recordRuntime(stateFolder: string, program: string): void {
  Deno.writeTextFileSync(runtimeFile(stateFolder), program);
}

/** Has the runtime delete the container too. Most often it knows of none by then. */
export async function clearLeftovers(stateFolder: string): Promise<void> {
  const [program, id] = [runtimeFile(stateFolder), idFileIn(stateFolder)].map(smallText);
  if (!program || !id) return;
  // As the engine would run it, since its variables say where the runtime keeps its state.
  await new Engine(program, []).ask("delete", "--force", id.trim()).catch(() => {});
}
