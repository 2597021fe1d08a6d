/** The user's files of logins. Where one is granted, tools get a copy that holds stand-ins. */
import { dirname, join } from "node:path";
import { attempt } from "../../base/errors.ts";
import { canonicalPath } from "../../host/files/paths.ts";
import { stat } from "../../host/files/stat.ts";
import { readUserFile } from "../../host/files/user_file.ts";
import { patternFor } from "../../policy/host_patterns.ts";
import type { LoginFile } from "../grants/spec.ts";
import { rewriteLogins, type Rewritten } from "./logins.ts";
import { standInFor } from "./stand_ins.ts";

/** By its path below the home folder: its kind, and the variable that names another such file. */
const PLACES: Readonly<Record<string, readonly [LoginFile["kind"], string]>> = {
  ".npmrc": ["npm", "NPM_CONFIG_USERCONFIG"],
  ".netrc": ["netrc", "NETRC"],
  ".pip/pip.conf": ["pip", "PIP_CONFIG_FILE"],
  "Library/Application Support/pip/pip.conf": ["pip", "PIP_CONFIG_FILE"],
  ".config/pip/pip.conf": ["pip", "PIP_CONFIG_FILE"],
};

/** The file that a grant of the real path `granted` means: the file itself, or pip's folder. */
export function loginFileAt(
  granted: string,
  userHome: string,
  folder: string,
): LoginFile | undefined {
  return Object.entries(PLACES).map(([name, [kind, variable]], index) => (
    { name, kind, variable, source: join(userHome, name), copy: join(folder, `${kind}-${index}`) }
  )).find(({ source, kind }) =>
    stat(source)?.type === "file" &&
    [source, ...kind === "pip" ? [dirname(source)] : []].map(canonicalPath).includes(granted)
  );
}

export function readLogins({ kind, source }: LoginFile): Rewritten {
  const text = attempt(() => readUserFile(source)) ?? "";
  return rewriteLogins(kind, text, (place) => standInFor(source, place));
}

export const hostsOf = ({ logins }: Rewritten): string[] => [
  ...new Set(logins.map(({ host, port = 443 }) => patternFor({ host, port }))),
];
