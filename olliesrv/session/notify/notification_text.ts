import { clip } from "../../../lib/base/terminal_text.ts";
import type { EndedTurn } from "../journal/records.ts";

const NAME_LENGTH = 40;
const DETAIL_LENGTH = 160;

/** `title` and `body` are single lines with a fixed prefix, so neither can parse as an option. */
export interface Notification {
  readonly title: string;
  readonly body: string;
  readonly failed: boolean;
}

function describeTime(ms: number): string {
  const seconds = Math.round(ms / 1000);
  return seconds < 120 ? `${seconds} s` : `${Math.round(seconds / 60)} min`;
}

export function notificationFor(
  session: string,
  { outcome, reply, error, exitCode, tookMs }: EndedTurn,
  redact: (text: string) => string,
): Notification {
  // Redact before truncating, or part of a key could go unrecognised.
  const line = (text: string, limit: number): string =>
    clip(redact(text).replace(/[\p{Cc}\p{Bidi_Control}\s]+/gu, " ").trim(), limit);
  const failed = outcome !== "done" || !!exitCode;
  const lead = `${failed ? "Failed after" : "Done in"} ${describeTime(tookMs)}`;
  const said = exitCode === undefined ? error ?? reply ?? "" : `exit code ${exitCode}`;
  const detail = line(said, DETAIL_LENGTH);
  const title = `Ollie: ${line(session, NAME_LENGTH)}`;
  return { title, body: detail ? `${lead}: ${detail}` : lead, failed };
}
