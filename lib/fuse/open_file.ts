import type { RemoteFile } from "../9p/client/remote_file.ts";
import type { Stat } from "../9p/messages.ts";
import { concat, NO_BYTES } from "../base/bytes.ts";
import { Mutex } from "../base/mutex.ts";

/**
 * What commits a write: a `text` is closed, a `request` has its answer read, which is kept for the
 * reads that follow, and a `stream` needs nothing.
 */
export type Manner = "text" | "request" | "stream";

/** A file that a process has open. It outlives its fid, since only closing a fid commits. */
export class MountedFile {
  #file: RemoteFile | undefined;
  #written = false;
  #end = 0;
  #answer: Uint8Array | undefined;
  readonly #mutex = new Mutex();

  constructor(
    readonly node: bigint,
    first: RemoteFile,
    private readonly how: { manner: Manner; appends: boolean; reopen(): Promise<RemoteFile> },
  ) {
    this.#file = first;
  }

  /** Follows the file through a rename by another client. */
  stat(): Promise<Stat> | undefined {
    return this.#file?.stat();
  }

  async read(offset: number, count: number, signal: AbortSignal): Promise<Uint8Array> {
    if (this.how.manner === "request") await this.commit();
    if (this.#answer) {
      const part = this.#answer.subarray(0, count);
      this.#answer = this.#answer.subarray(part.length);
      return part;
    }
    // Only sent in turn: a read may block for good, and must hold up no write or close.
    const { data } = await this.#mutex.run(async () => ({
      data: (await this.#opened()).read(offset, { count, signal }),
    }));
    return data;
  }

  write(offset: number, data: Uint8Array): Promise<void> {
    return this.#mutex.run(async () => {
      const file = await this.#opened();
      if (this.how.appends) {
        // The kernel's idea of the length misses what other clients have added.
        offset = this.#written ? this.#end : Number((await file.stat()).length);
      }
      this.#written = true;
      await file.write(data, { offset });
      this.#end = offset + data.length;
    });
  }

  /** Does nothing unless something was written: a shell closes a copy before it writes at all. */
  commit(): Promise<void> {
    return this.#mutex.run(async () => {
      const file = this.#file;
      if (!file || !this.#written || this.how.manner === "stream") return;
      this.#written = false;
      if (this.how.manner === "request") {
        this.#answer = NO_BYTES;
        this.#answer = concat(await Array.fromAsync(file.chunks()));
      } else {
        this.#file = undefined;
        await file.close();
      }
    });
  }

  release(): Promise<void> {
    return this.#mutex.run(async () => await this.#file?.close());
  }

  async #opened(): Promise<RemoteFile> {
    return this.#file ??= await this.how.reopen();
  }
}
