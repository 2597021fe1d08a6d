import { ignore } from "../../lib/base/errors.ts";
import type {
  OutputSink,
  ProcessSpec,
  Spawner,
  ToolProcess,
} from "../../lib/protocol/streams/process.ts";
import type { Masks } from "./masks.ts";

/** Starts a process whose output reaches `sink` with stand-ins for the secrets in it. */
export async function spawnMasked(
  masks: Masks,
  spawner: Spawner,
  spec: ProcessSpec,
  sink: OutputSink,
): Promise<ToolProcess> {
  const streams = { stdout: masks.stream(), stderr: masks.stream() };
  const pass: OutputSink = (data, name) => data.length > 0 ? sink(data, name) : undefined;
  const process = await spawner.spawn(spec, (data, name) => pass(streams[name].push(data), name));
  async function flush(): Promise<void> {
    for (const name of ["stdout", "stderr"] as const) await pass(streams[name].flush(), name);
  }
  const [exited, outputEnded] = [process.exited.finally(flush), process.outputEnded.finally(flush)];
  for (const each of [exited, outputEnded]) each.catch(ignore);
  return { ...process, exited, outputEnded };
}
