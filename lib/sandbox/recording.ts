/** Asciicast v2 files, in the data folder and so outside every grant. Keystrokes are not kept. */
import { dirname, join } from "node:path";
import { writeAllSync } from "../base/bytes.ts";
import { messageOf } from "../base/errors.ts";
import { dataFolder } from "../host/files/paths.ts";
import { ensurePrivateFolder } from "../host/files/private_folder.ts";
import { SandboxRefused } from "../policy/controls.ts";
import type { OutputSink, TerminalSize } from "../protocol/streams/process.ts";

const PIPED_SIZE: TerminalSize = { columns: 120, rows: 40 };

class Cast {
  readonly #file: Deno.FsFile;
  readonly #began = performance.now();
  #closed = false;

  constructor(readonly path: string, size: TerminalSize, private readonly onFailure: OnFailure) {
    ensurePrivateFolder(dirname(path), "folder of recordings");
    this.#file = Deno.openSync(path, { createNew: true, append: true, mode: 0o600 });
    const timestamp = Math.floor(Date.now() / 1000);
    const header = { version: 2, width: size.columns, height: size.rows, timestamp };
    try {
      writeAllSync(this.#file, `${JSON.stringify(header)}\n`);
    } catch (error) {
      this.close();
      Deno.removeSync(path);
      throw error;
    }
  }

  add(kind: "o" | "r", text: string): void {
    if (this.#closed || text === "") return;
    const seconds = Math.round(performance.now() - this.#began) / 1000;
    try {
      writeAllSync(this.#file, `${JSON.stringify([seconds, kind, text])}\n`);
    } catch (error) {
      this.close();
      this.onFailure(`its recording failed (${messageOf(error)})`);
    }
  }

  /** Records the output passed to `sink`. Piped output gets the \r that a terminal would add. */
  tee(sink: OutputSink, piped: boolean): OutputSink {
    const decoders = { stdout: new TextDecoder(), stderr: new TextDecoder() };
    return (data, stream) => {
      const text = decoders[stream].decode(data, { stream: true });
      this.add("o", piped || stream === "stderr" ? text.replace(/\r?\n/g, "\r\n") : text);
      return sink(data, stream);
    };
  }

  close(): void {
    if (!this.#closed) this.#file.close();
    this.#closed = true;
  }
}

type OnFailure = (cause: string) => void;

/** One sandbox's recordings: a file for each terminal, and one for all its other commands. */
export class CastRecorder {
  /** The common prefix of the recordings' paths. */
  readonly prefix: string;
  readonly #casts: Cast[] = [];
  #commands: Cast | undefined;

  /** `onFailure` must end the sandbox, which may not keep running unrecorded. */
  constructor(ref: string, private readonly onFailure: OnFailure) {
    const folder = join(dataFolder(), "recordings");
    this.prefix = join(folder, `${new Date().toISOString().replace(/[-:]|\.\d+/g, "")}-${ref}`);
    // Try a file now, so that an unwritable folder fails the start and not the first command.
    const trial = this.#create(`${this.prefix}-0.cast`, PIPED_SIZE);
    trial.close();
    Deno.removeSync(trial.path);
  }

  command(line: string, sink: OutputSink): OutputSink {
    this.#commands ??= this.terminal(PIPED_SIZE);
    this.#commands.add("o", `$ ${line.replaceAll("\n", "\r\n")}\r\n`);
    return this.#commands.tee(sink, true);
  }

  terminal(size: TerminalSize): Cast {
    const cast = this.#create(`${this.prefix}-${this.#casts.length + 1}.cast`, size);
    this.#casts.push(cast);
    return cast;
  }

  close(): void {
    for (const cast of this.#casts) cast.close();
  }

  #create(path: string, size: TerminalSize): Cast {
    try {
      return new Cast(path, size, this.onFailure);
    } catch (error) {
      throw new SandboxRefused(
        `nothing ran, because a recording cannot be made in ${dirname(path)}: ` +
          `${messageOf(error)}. Mend that folder, or turn recording off`,
      );
    }
  }
}
