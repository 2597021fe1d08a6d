import { basename } from "node:path";
import type { Notification } from "./notification_text.ts";

/** The notification's text is passed in `argv`, so it cannot inject AppleScript. */
const APPLESCRIPT = [
  "on run argv",
  "display notification (item 2 of argv) with title (item 1 of argv)",
  "end run",
];

/** Escapes backslashes, which notify-send interprets, and markup, which the desktop does. */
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
