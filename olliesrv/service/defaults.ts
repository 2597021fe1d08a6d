import { isAbsolute, resolve } from "node:path";
import { UserError } from "../../lib/base/errors.ts";
import { envFilePath, readEnvFile } from "../../lib/host/files/env_file.ts";
import { KEY_VARIABLES, SETTING_VARIABLES } from "../providers/shared/settings.ts";

/** These are needed before the `env` file can be read, so it cannot set them. */
const NEVER_FROM_FILE = ["OLLIE_CFG_PATH", "OLLIE_CACHE_PATH"];
/** These are read from the file at each use, so that an error can say where a value came from. */
const READ_ON_USE = [...SETTING_VARIABLES, ...KEY_VARIABLES];
const FOLDER_VARIABLES = ["NAMESPACE", "OLLIE_CFG_PATH", "OLLIE_DATA_PATH", "OLLIE_CACHE_PATH"];

/**
 * Fills the unset OLLIE_ variables and NAMESPACE from the `env` file. Folders become absolute, so
 * that they mean the same after the service has left this directory.
 */
export function applyDefaults(): void {
  for (const [name, value] of Object.entries(readEnvFile())) {
    const ours = name === "NAMESPACE" || name.startsWith("OLLIE_");
    if (!ours || NEVER_FROM_FILE.includes(name) || READ_ON_USE.includes(name)) continue;
    if (FOLDER_VARIABLES.includes(name) && value && !isAbsolute(value)) {
      throw new UserError(`${envFilePath()}: ${name} must be a full path, from /, not ${value}`);
    }
    if (!Deno.env.get(name)) Deno.env.set(name, value);
  }
  for (const name of FOLDER_VARIABLES) {
    const folder = Deno.env.get(name);
    if (folder) Deno.env.set(name, resolve(folder));
  }
}
