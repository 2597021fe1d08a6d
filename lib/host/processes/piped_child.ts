/**
 * For a child that is spoken to over its stdio. It has only the variables that it is given, keeps no
 * folder in use, and has no terminal: it cannot prompt there, and the user's Ctrl-C spares it.
 */
export const PIPED_CHILD = {
  clearEnv: true,
  cwd: "/",
  detached: true,
  stdin: "piped",
  stdout: "piped",
  stderr: "piped",
} as const;
