/** The resource limits of one connection. */
export const LIMITS = {
  fids: 65_536,
  requests: 4096,
  /** Bytes kept by open files: snapshots, listings and uncommitted writes. */
  heldBytes: 256 << 20,
  /** Past this many bytes of unsent replies or unfinished writes, reading of requests pauses. */
  pauseBytes: 8 << 20,
  /** Blocked reads can still finish during a pause. Past this many bytes, the connection closes. */
  unsentBytes: 64 << 20,
} as const;
