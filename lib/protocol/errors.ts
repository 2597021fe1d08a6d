/** A file operation failed in the sandbox. `code` is an errno name, or `ECHANGED` for `ifSha256`. */
export class FileError extends Error {
  constructor(readonly code: string, message: string) {
    super(message);
  }
}

/** The sandbox ended under an operation, whose outcome is therefore unknown. */
export class SandboxLost extends Error {}
