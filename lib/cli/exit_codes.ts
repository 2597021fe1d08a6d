/** The exit code that a shell reports for each signal: 128 plus the signal's number. */
export const SIGNAL_EXITS = { SIGHUP: 129, SIGINT: 130, SIGQUIT: 131, SIGTERM: 143 } as const;
export const EXIT_BROKEN_PIPE = 141;

export const ENDING_SIGNALS = Object.keys(SIGNAL_EXITS) as (keyof typeof SIGNAL_EXITS)[];
/** SIGQUIT is left unhandled, so that the user can still abort a slow shutdown. */
export const STOPPING_SIGNALS = ENDING_SIGNALS.filter((signal) => signal !== "SIGQUIT");
