/** As a shell reports an end by each signal: 128 and its number. */
export const SIGNAL_EXITS = { SIGHUP: 129, SIGINT: 130, SIGQUIT: 131, SIGTERM: 143 } as const;
export const EXIT_BROKEN_PIPE = 141;

export const ENDING_SIGNALS = Object.keys(SIGNAL_EXITS) as (keyof typeof SIGNAL_EXITS)[];
/** Without SIGQUIT, which is left as the way out of a slow stop. */
export const STOPPING_SIGNALS = ENDING_SIGNALS.filter((signal) => signal !== "SIGQUIT");
