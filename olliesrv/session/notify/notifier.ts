import type { Notification } from "./notification_text.ts";

/** A way to get the user's attention. */
export interface Notifier {
  /** Rejects on failure. Must run nothing from `writable`, the trees that tools can change. */
  send(message: Notification, writable: readonly string[]): Promise<void>;
  /** Aborts the notifications in progress. */
  close(): void;
}
