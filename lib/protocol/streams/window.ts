/** Flow control, the same in a stream file and on the guest link. */

/** How many bytes of a stream may be in flight before the receiver must grant more credit. */
export const WINDOW_BYTES = 2 * 1024 * 1024;

/** The largest body of a stream's frame, and the size that a tool's pipe is grown to. */
export const CHUNK_BYTES = 1024 * 1024;

/** The least credit that an output frame costs, which bounds a flood of tiny frames. */
export const MIN_FRAME_COST = 256;
