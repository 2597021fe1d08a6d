import { Buffer } from "node:buffer";
import {
  type JSONRPCMessage,
  ReadBuffer,
  serializeMessage,
  type Transport,
} from "@modelcontextprotocol/client";
import { messageOf } from "../../../lib/base/errors.ts";
import { settlesWithin } from "../../../lib/base/waiting.ts";
import { OutputTail } from "../../../lib/protocol/output_tail.ts";
import type { ToolProcess } from "../../../lib/protocol/streams/process.ts";
import type { SandboxClient } from "../../../lib/toolclient/sandbox_client.ts";
import type { StdioConfig } from "./config.ts";

export const LONGEST_MESSAGE = 32 * 1024 * 1024;
const SHOWN_STDERR = 1500;
const FAREWELL_MS = 500;

/** MCP's stdio transport, to a process in the session's sandbox. */
export class SandboxTransport implements Transport {
  onclose?: () => void;
  onerror?: (error: Error) => void;
  onmessage?: (message: JSONRPCMessage) => void;

  readonly #lines = new ReadBuffer({ maxBufferSize: LONGEST_MESSAGE });
  readonly #stderr = new OutputTail();
  #process: ToolProcess | undefined;
  #ending: string | undefined;
  #closing: Promise<void> | undefined;

  constructor(
    readonly config: StdioConfig,
    readonly sandbox: SandboxClient,
    readonly starting: AbortSignal,
  ) {}

  /** Why the server failed, as far as its process tells, with the end of its stderr. */
  explain(error: unknown): string {
    const said = this.#stderr.text.trim().slice(-SHOWN_STDERR);
    return (this.#ending ?? messageOf(error)) + (said && `; its stderr ends: ${said}`);
  }

  async start(): Promise<void> {
    const { command, args, env } = this.config;
    this.#process = await this.sandbox.spawn(
      { argv: [command, ...args], env, stdin: true },
      (data, stream) => stream === "stderr" ? this.#stderr.add(data) : this.#receive(data),
      this.starting,
    );
    if (this.#closing) return await this.#process.killTree();
    this.#process.exited.then((code) => `it exited with code ${code}`, messageOf)
      .then((ending) => this.#fail(ending));
  }

  #fail(ending: string): void {
    if (!this.#closing) this.#ending = ending;
    void this.close();
  }

  #receive(data: Uint8Array): void {
    try {
      this.#lines.append(Buffer.from(data));
    } catch {
      return this.#fail(`it sent a message of over ${LONGEST_MESSAGE} bytes`);
    }
    for (;;) {
      try {
        const message = this.#lines.readMessage();
        if (!message) return;
        this.onmessage?.(message);
      } catch (error) {
        // Such as a line of a JSON log. The lines after it still count.
        this.onerror?.(new Error(messageOf(error)));
      }
    }
  }

  async send(message: JSONRPCMessage): Promise<void> {
    if (!this.#process || this.#closing) throw new Error("it is not running");
    await this.#process.write(Buffer.from(serializeMessage(message)));
  }

  close(): Promise<void> {
    return this.#closing ??= Promise.resolve().then(async () => {
      this.onclose?.();
      if (!this.#process) return;
      this.#process.endInput();
      await settlesWithin(this.#process.exited.catch(() => {}), FAREWELL_MS);
      await settlesWithin(this.#process.killTree().catch(() => {}), FAREWELL_MS);
    }).catch(() => {});
  }
}
