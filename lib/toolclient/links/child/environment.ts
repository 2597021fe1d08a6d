import { HEEDED_VARIABLES } from "../../../policy/variables.ts";

// An allowlist, since no list of secrets is ever complete.
const INHERITED = [
  /^(PATH|HOME|USER|LOGNAME|SHELL|TERM|COLORTERM|TZ|TMPDIR|LANG|LANGUAGE|LC_\w+|NO_COLOR)$/,
  /^(XDG_\w+|DISPLAY|NAMESPACE|WSL_DISTRO_NAME|WSL_INTEROP|container)$/,
  /^DENO_TLS_CA_STORE$/,
  /^GIT_(CONFIG_(GLOBAL|SYSTEM|NOSYSTEM)|(AUTHOR|COMMITTER)_(NAME|EMAIL))$/,
  // Run from source, Deno finds its cached packages under the registry's name.
  /^NPM_CONFIG_REGISTRY$/,
  /^OLLIE_\w+$/,
];
/** Variables that may hold a secret. A URL or a notifier's command may include a password. */
const WITHHELD = /^OLLIE_\w*(KEY|TOKEN|SECRET|PASSWORD|URL|NOTIFY)/;

/** Filters `env` for a local toolsrv: it gets host and proxy settings, and no key. */
export function childEnvironment(env: Record<string, string>): Record<string, string> {
  return Object.fromEntries(
    Object.entries(env).filter(([name]) =>
      HEEDED_VARIABLES.includes(name) ||
      (INHERITED.some((pattern) => pattern.test(name)) && !WITHHELD.test(name))
    ),
  );
}
