import { dirname, join, resolve } from "node:path";
import { attempt, messageOf, UsageError, UserError } from "../../lib/base/errors.ts";
import {
  ensureNamespace,
  namespaceFolder,
  releaseNamespace,
} from "../../lib/host/files/namespace.ts";
import { dataFolder } from "../../lib/host/files/paths.ts";
import { ensureOwnFolder } from "../../lib/host/files/private_folder.ts";
import { ensureToken } from "../../lib/host/files/token_file.ts";
import { readParentLine } from "../../lib/host/processes/parent_pipe.ts";

/** The `--token-file` value that reads the token from stdin, and exits when the parent does. */
export const FROM_PARENT = "-";

/** toolsrv's socket and token. Disposing of it removes the folder that was made for the socket. */
export interface ServiceSocket extends Disposable {
  readonly socket: string;
  readonly token: string;
  /** The paths to hide from every sandbox. */
  readonly privatePaths: readonly string[];
}

export function shortPrivateFolder(): string {
  // Prefer /tmp to TMPDIR, which may be too long for a socket, or lie in a workspace.
  const prefix = "ollie-toolsrv-";
  try {
    return attempt(() => Deno.makeTempDirSync({ dir: "/tmp", prefix })) ??
      Deno.makeTempDirSync({ prefix });
  } catch (error) {
    throw new UserError(`cannot make a folder for the socket: ${messageOf(error)}; set TMPDIR`);
  }
}

async function obtainToken(file: string | undefined): Promise<{ token: string; paths: string[] }> {
  if (file === FROM_PARENT) {
    const token = (await readParentLine()).trim();
    if (!token) throw new UsageError("--token-file - needs the token as the first line of stdin");
    return { token, paths: [] };
  }
  const path = resolve(file ?? join(dataFolder(), "toolsrv.token"));
  if (file === undefined) ensureOwnFolder(dirname(path), "data folder");
  return { token: ensureToken(path), paths: [path] };
}

export async function openServiceSocket(
  socketFlag: string | undefined,
  tokenFile: string | undefined,
): Promise<ServiceSocket> {
  const { token, paths } = await obtainToken(tokenFile);
  const at = (socket: string, hidden: string, dispose: () => void): ServiceSocket => ({
    socket,
    token,
    privatePaths: [...paths, hidden],
    [Symbol.dispose]: dispose,
  });
  if (socketFlag !== undefined) return at(resolve(socketFlag), resolve(socketFlag), () => {});
  if (tokenFile === FROM_PARENT) {
    const folder = shortPrivateFolder();
    return at(join(folder, "toolsrv"), folder, () => attempt(() => Deno.removeSync(folder)));
  }
  const folder = namespaceFolder();
  ensureNamespace(folder);
  return at(join(folder, "toolsrv"), folder, () => releaseNamespace(folder));
}
