/** What one connection may hold. */
export const LIMITS = {
  fids: 65_536,
  requests: 4096,
  /** Snapshots, listings and text that awaits its close. */
  heldBytes: 256 << 20,
  /** Past this many bytes of unsent replies or of unfinished writes, no more requests are read. */
  pauseBytes: 8 << 20,
  /** Reads that had blocked can still finish during a pause. Past this the connection is closed. */
  unsentBytes: 64 << 20,
} as const;
