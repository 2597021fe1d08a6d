import { inert } from "../../lib/base/terminal_text.ts";
import type { ExecProgress } from "../../lib/protocol/execs.ts";
import type { SandboxClient } from "../../lib/toolclient/sandbox_client.ts";
import { decode } from "../../lib/tools/clip.ts";

export const PROGRESS_MS = 1000;
const LINE_LENGTH = 200;
/** Shorter than `PROGRESS_MS`, so that the first notification has output to show. */
const POLL_MS = 0.8 * PROGRESS_MS;
const TAIL_WINDOW = { offset: 0, maxBytes: 1, tailBytes: 1024, waitMs: POLL_MS };

function lastLine({ output, tail, size }: ExecProgress): string {
  const end = output.length + tail.length === size ? decode(output) + decode(tail) : decode(tail);
  const line = end.split(/[\r\n]/).findLast((each) => each.trim()) ?? "";
  return inert([...line].slice(-LINE_LENGTH).join(""));
}

/** Wraps `sandbox`, so that `show` gets the last output line of a command while `exec` waits. */
export function withProgress(sandbox: SandboxClient, show: (line: string) => void): SandboxClient {
  return {
    ...sandbox,
    async exec(id, request, window, signal) {
      if (window.waitMs !== undefined) return await sandbox.exec(id, request, window, signal);
      let latest = await sandbox.exec(id, request, { ...window, waitMs: POLL_MS }, signal);
      // toolsrv reports each notice and denial once, so collect them from every answer.
      const notices = new Set(latest.notices);
      const denials = [...latest.denials];
      const ask = async (part: typeof window): Promise<ExecProgress> => {
        const answer = await sandbox.progress(id, part, signal);
        for (const notice of answer?.notices ?? []) notices.add(notice);
        denials.push(...answer?.denials ?? []);
        const reason = "the tool host no longer has a record of it";
        return answer ?? { ...latest, status: { state: "lost", reason } };
      };
      if (latest.status.state !== "running") return latest;
      while (latest.status.state === "running") {
        show(lastLine(latest));
        latest = await ask(TAIL_WINDOW);
      }
      return { ...await ask(window), notices: [...notices], denials };
    },
  };
}
