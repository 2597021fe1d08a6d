/**
 * Spawn options for a child driven over its stdio. It inherits no variables, keeps no folder in
 * use, and has no terminal, so it cannot prompt and the user's Ctrl-C does not reach it.
 */
export const PIPED_CHILD = {
  clearEnv: true,
  cwd: "/",
  detached: true,
  stdin: "piped",
  stdout: "piped",
  stderr: "piped",
} as const;
