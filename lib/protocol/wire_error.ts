import * as z from "zod";
import { messageOf, UserError } from "../base/errors.ts";
import { SandboxRefused, WorkspaceMissing } from "../policy/controls.ts";
import { FileError, SandboxLost } from "./errors.ts";

/** An error in toolsrv's answers. An unknown `kind` is decoded as a plain Error. */
export const wireErrorSchema = z.object({
  kind: z.string(),
  message: z.string(),
  code: z.string().optional(),
});
type WireError = z.output<typeof wireErrorSchema>;

export function errorToWire(error: unknown): WireError {
  const message = messageOf(error);
  if (error instanceof WorkspaceMissing) return { kind: "refused", message, code: "ENOENT" };
  if (error instanceof SandboxRefused) return { kind: "refused", message };
  if (error instanceof SandboxLost) return { kind: "lost", message };
  if (error instanceof FileError) return { kind: "file", message, code: error.code };
  return { kind: error instanceof UserError ? "user" : "error", message };
}

export function errorFromWire({ kind, message, code }: WireError): Error {
  if (kind === "refused" && code === "ENOENT") return new WorkspaceMissing(message);
  if (kind === "refused") return new SandboxRefused(message);
  if (kind === "lost") return new SandboxLost(message);
  if (kind === "file") return new FileError(code ?? "EIO", message);
  return kind === "user" ? new UserError(message) : new Error(message);
}
