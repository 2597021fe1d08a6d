/** The texts that both 9pfuse and Linux v9fs turn into an errno. */
export const ERRORS = {
  notFound: "file not found",
  denied: "permission denied",
  exists: "file already exists",
  notDirectory: "not a directory",
  isDirectory: "Is a directory",
  invalid: "Invalid argument",
  busy: "Device or resource busy",
  interrupted: "Interrupted system call",
  io: "i/o error",
  badFid: "Bad file descriptor",
} as const;

/** An Rerror. A handler throws one to set the exact text, and the client throws the one it got. */
export class NinepError extends Error {
  override name = "NinepError";
}

/** The connection ended before the answer came, so the request may or may not have taken effect. */
export class ConnectionLost extends Error {
  override name = "ConnectionLost";
}

/** The peer sent bytes that are not valid 9P. */
export class ProtocolError extends Error {
  override name = "ProtocolError";
}

export function invalidArgument(detail: string): NinepError {
  return new NinepError(`${ERRORS.invalid}: ${detail}`);
}
