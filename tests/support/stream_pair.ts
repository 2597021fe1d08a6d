import { joinStreams } from "../../lib/base/streams.ts";

/** Two ends of a connection within this process. */
export function streamPair() {
  const there = new TransformStream();
  const back = new TransformStream();
  return [joinStreams(back.readable, there.writable), joinStreams(there.readable, back.writable)];
}
