import { NO_BYTES } from "../base/bytes.ts";
import { withAllowed } from "../policy/network.ts";
import type { ClientContext, SandboxRequest } from "../policy/policy.ts";
import { FileError, SandboxLost } from "../protocol/errors.ts";
import type { ExecProgress, ExecState } from "../protocol/execs.ts";
import { MAX_FILE_BYTES } from "../protocol/files.ts";
import type { Answer, WantedSandbox } from "../protocol/operations.ts";
import { openStream } from "../protocol/streams/client.ts";
import { type Caller, Unanswered, Withdrawn } from "./caller.ts";
import type { SandboxClient } from "./sandbox_client.ts";

function toProgress({ result, body }: Answer<"exec">): ExecProgress {
  const { outputBytes, ...rest } = result;
  return { ...rest, output: body.subarray(0, outputBytes), tail: body.subarray(outputBytes) };
}

const NEVER_STARTED: ExecState = { state: "exited", code: 137, killedBy: "stop" };

function emptyProgress(status: ExecState): ExecProgress {
  return {
    status,
    output: NO_BYTES,
    tail: NO_BYTES,
    size: 0,
    dropped: 0,
    notices: [],
    denials: [],
  };
}

/** The sandbox `key` of the toolsrv behind `caller`. */
export function sandboxClient(
  caller: Caller,
  key: string,
  request: SandboxRequest,
  context: () => ClientContext,
): SandboxClient {
  const wanted = (): WantedSandbox => ({ request, context: context() });

  const pending = new Set<string>();
  /** The pending ids that were killed, and so must not be sent after a reconnect. */
  const killed = new Set<string>();

  const progress: SandboxClient["progress"] = async (id, window, signal) => {
    const { result, body } = await caller.call("progress", { key, id, window }, { signal });
    return result ? toProgress({ result, body }) : undefined;
  };

  const outcome: SandboxClient["outcome"] = async (id, signal) =>
    (await caller.call("outcome", { key, id }, { signal })).result;

  return {
    progress,
    outcome,

    async describe(signal) {
      const { result } = await caller.call("describe", { key, sandbox: wanted() }, { signal });
      return { host: result.host, report: result.sandbox };
    },

    async exec(id, { command, timeoutMs }, window, signal) {
      const args = { key, sandbox: wanted(), id, command, timeoutMs, window };
      const options = { signal, starts: { key, id }, withdrawn: () => killed.has(id) };
      pending.add(id);
      try {
        return toProgress(await caller.call("exec", args, options));
      } catch (error) {
        if (error instanceof Withdrawn) return emptyProgress(NEVER_STARTED);
        if (!(error instanceof Unanswered)) throw error;
        return await progress(id, window, signal) ??
          emptyProgress({ state: "lost", reason: error.message });
      } finally {
        pending.delete(id);
        killed.delete(id);
      }
    },

    async kill(id) {
      if (pending.has(id)) killed.add(id);
      await caller.call("kill", { key, id }, { ordered: true });
    },

    async readFile(path, offset, length, signal) {
      const args = { key, sandbox: wanted(), path, offset };
      const { result, body } = await caller.call("read", {
        ...args,
        length: Math.min(length, MAX_FILE_BYTES),
      }, { signal });
      return { data: body, size: result.size };
    },

    async writeFile(id, path, data, { ifSha256 } = {}, signal) {
      if (data.length > MAX_FILE_BYTES) {
        throw new FileError(
          "EFBIG",
          `${path}: one write carries at most 16 MiB; write it in parts`,
        );
      }
      const args = { key, sandbox: wanted(), id, path, ifSha256 };
      const options = { body: data, starts: { key, id }, signal };
      const result = await caller.call("write", args, options).then(
        (answer) => answer.result,
        (error) => error instanceof Unanswered ? outcome(id, signal) : Promise.reject(error),
      );
      if (result.kind === "written") return { created: result.created };
      if (result.kind === "failed") throw new FileError(result.code, result.message);
      if (result.kind === "exec") throw new Error(`the id ${id} names a command; use a new id`);
      throw new SandboxLost(`the write of ${path} was cut short; read the file to see if it held`);
    },

    acknowledge: (id) => caller.acknowledge({ key, id }),

    async audit() {
      const { result: batches } = await caller.call("audit", { key }, { ordered: true });
      for (const { receipt } of batches) caller.acknowledge({ key, id: receipt });
      return batches.flatMap((batch) => batch.notices);
    },

    async checkpoint(signal) {
      return (await caller.call("checkpoint", { key, sandbox: wanted() }, { signal })).result;
    },

    async diff(before, after, signal) {
      const { body } = await caller.call("diff", { key, before, after }, { signal });
      return new TextDecoder().decode(body);
    },

    async restore(before, after) {
      return (await caller.call("restore", { key, sandbox: wanted(), before, after })).result;
    },

    async spawn(process, sink, signal) {
      const file = await caller.streamFile(signal);
      return await openStream(file, { key, sandbox: wanted(), process }, sink, signal);
    },

    async attach(terminal, sink, signal) {
      const file = await caller.streamFile(signal);
      return await openStream(file, { key, sandbox: wanted(), terminal }, sink, signal);
    },

    async dial(port, sink) {
      return await openStream(await caller.streamFile(), { key, sandbox: wanted(), port }, sink);
    },

    async denials(failure) {
      return (await caller.call("denials", { key, failure })).result;
    },

    async allow(pattern) {
      await caller.call("allow", { key, pattern }, { ordered: true });
      request = { ...request, policy: withAllowed(request.policy, [pattern]) };
    },

    async freeze() {
      await caller.call("freeze", { key, sandbox: wanted() }, { ordered: true });
    },

    async thaw() {
      return (await caller.call("thaw", { key }, { ordered: true })).result !== false;
    },

    async stop() {
      await caller.call("stop", { key }, { ordered: true });
    },

    async discard() {
      await caller.call("discard", { key }, { ordered: true });
    },
  };
}
