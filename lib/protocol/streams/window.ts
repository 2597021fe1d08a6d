/** Flow control, the same in a stream file and on the guest link. */

/** How much of a stream may be on its way before the receiver gives credit for more. */
export const WINDOW_BYTES = 2 * 1024 * 1024;

/** The most that one frame of a stream carries, and that a tool's pipe is grown to hold. */
export const CHUNK_BYTES = 1024 * 1024;

/** Against the window, output counts as at least this much, so that a flood of tiny frames ends. */
export const MIN_FRAME_COST = 256;
