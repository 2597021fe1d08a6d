import { toText } from "../../base/bytes.ts";
import { ignore } from "../../base/errors.ts";
import { encodeFrame } from "../../base/frames.ts";
import type { GuestStream } from "./launcher.ts";

const KEPT_STDERR_LENGTH = 1000;

async function startOfText(stream: ReadableStream<Uint8Array>): Promise<string> {
  let text = "";
  for await (const chunk of stream) if (text.length < KEPT_STDERR_LENGTH) text += toText(chunk);
  return text.slice(0, KEPT_STDERR_LENGTH).trim();
}

interface ChildGuestOptions {
  /** The first frame or frames, for what confines itself before the guest starts. */
  readonly plan?: object | readonly object[];
  /** Returns a clearer cause than the child's stderr, if it recognises that text. */
  explainEnd?(stderr: string): string | undefined;
}

/** The stream to a guest that is a child process. All three of the child's stdio must be piped. */
export function childGuest(
  child: Deno.ChildProcess,
  { plan, explainEnd }: ChildGuestOptions = {},
): GuestStream & { readonly pid: number } {
  if (plan) {
    const writer = child.stdin.getWriter();
    // A failed write means that the child is gone, which the link's reader reports.
    for (const frame of [plan].flat()) writer.write(encodeFrame(frame)).catch(ignore);
    writer.releaseLock();
  }
  const stderr = startOfText(child.stderr).then((text) => explainEnd?.(text) ?? text, () => "");
  const endCause = Promise.all([stderr, child.status])
    .then(([text, { signal, code }]) => text || (signal ?? `exit code ${code}`));
  return { pid: child.pid, readable: child.stdout, writable: child.stdin, endCause };
}
