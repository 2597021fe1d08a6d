import { FileError } from "../../lib/protocol/errors.ts";
import type { Sandbox } from "../../lib/sandbox/contract/sandbox.ts";

const MAY_BE_THE_SANDBOX = ["EACCES", "EROFS", "EPERM", "EBUSY", "ENOENT"];

/** Awaits `operation`. If the sandbox's rules made it fail, adds their explanation to the error. */
export async function explainFailure<T>(
  sandbox: Sandbox,
  action: "read" | "write",
  path: string,
  operation: Promise<T>,
): Promise<T> {
  try {
    return await operation;
  } catch (error) {
    if (!(error instanceof FileError && MAY_BE_THE_SANDBOX.includes(error.code))) throw error;
    const sentence = sandbox.explainFile(action, path);
    throw sentence ? new FileError(error.code, `${error.message}; ${sentence}`) : error;
  }
}
