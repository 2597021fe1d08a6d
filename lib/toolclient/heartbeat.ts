import type { Client } from "../9p/client/client.ts";
import { ignore } from "../base/errors.ts";
import type { ByteStream } from "../base/streams.ts";

const MAX_SILENT_BEATS = 4;

/** Detects a peer that has gone silent, which ssh misses when it uses a shared ControlMaster. */
export class HeartbeatStream implements ByteStream {
  // A count and not a timestamp, so that a laptop's sleep does not count as silence.
  #silentBeats = 0;

  constructor(private readonly stream: ByteStream, private readonly beatMs: number) {}

  async read(into: Uint8Array): Promise<number | null> {
    const count = await this.stream.read(into);
    this.#silentBeats = 0;
    return count;
  }

  write(bytes: Uint8Array): Promise<number> {
    return this.stream.write(bytes);
  }

  close(): void {
    this.stream.close();
  }

  /** Pings through `client`, which runs over this stream, and closes it if replies stop. */
  beat(client: Client): void {
    const timer = setInterval(() => {
      if (++this.#silentBeats > MAX_SILENT_BEATS) client.close();
      else client.stat("facts").catch(ignore);
    }, this.beatMs);
    Deno.unrefTimer(timer);
    client.closed.then(() => clearInterval(timer));
  }
}
