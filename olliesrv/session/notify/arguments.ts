import { basename } from "node:path";
import type { Notification } from "./notification_text.ts";

/** The text reaches it as `argv`, and is never part of the script. */
const APPLESCRIPT = [
  "on run argv",
  "display notification (item 2 of argv) with title (item 1 of argv)",
  "end run",
];

/** notify-send reads backslash escapes in a body, and the desktop then reads markup. */
function escapeBody(body: string): string {
  return body.replaceAll("\\", "\\\\").replaceAll("&", "&amp;").replaceAll("<", "&lt;")
    .replaceAll(">", "&gt;");
}

/** The arguments that make `program` show a message. */
export function argumentsFor(program: string, { title, body, failed }: Notification): string[] {
  switch (basename(program)) {
    case "notify-send": {
      const icon = failed ? "dialog-error" : "dialog-information";
      return ["--app-name=Ollie", `--icon=${icon}`, "--", title, escapeBody(body)];
    }
    case "osascript":
      return [...APPLESCRIPT.flatMap((line) => ["-e", line]), title, body];
    default:
      return [title, body];
  }
}
