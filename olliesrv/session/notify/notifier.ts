import type { Notification } from "./notification_text.ts";

/** A way to get the user's attention. */
export interface Notifier {
  /** Rejects with the cause. It runs nothing from `writable`, the trees that tools can change. */
  send(message: Notification, writable: readonly string[]): Promise<void>;
  /** Ends what is still being sent. */
  close(): void;
}
