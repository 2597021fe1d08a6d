import { concat, NO_BYTES, toBytes } from "../base/bytes.ts";
import { ERRORS, NinepError } from "./errors.ts";
import type { OpenFile } from "./node.ts";

/** The size in bytes of a nonce, and of a proof. */
export const AUTH_UNIT = 32;

type Role = "client" | "server";

/** One side refused the other's proof: they do not hold the same token. */
export class AuthenticationFailed extends NinepError {
  override name = "AuthenticationFailed";
}

export function newNonce(): Uint8Array {
  return crypto.getRandomValues(new Uint8Array(AUTH_UNIT));
}

async function hmac(token: string, message: Uint8Array[]): Promise<Uint8Array> {
  const algorithm = { name: "HMAC", hash: "SHA-256" };
  const secret = concat([toBytes(token)]);
  const key = await crypto.subtle.importKey("raw", secret, algorithm, false, ["sign"]);
  return new Uint8Array(await crypto.subtle.sign("HMAC", key, concat(message)));
}

/** The role is signed too, so that neither side's proof can be replayed as the other's. */
export function proof(
  token: string,
  role: Role,
  serverNonce: Uint8Array,
  clientNonce: Uint8Array,
): Promise<Uint8Array> {
  return hmac(token, [toBytes(`9p-hmac-1 ${role}`), serverNonce, clientNonce]);
}

/** Compares in constant time. */
export function sameProof(expected: Uint8Array, given: Uint8Array): boolean {
  let difference = expected.length ^ given.length;
  expected.forEach((byte, at) => difference |= byte ^ (given[at] ?? 0));
  return difference === 0;
}

/** Compares digests, so that timing reveals nothing about the token, not even its length. */
export async function isToken(token: string, given: string): Promise<boolean> {
  return sameProof(await hmac(token, [toBytes(token)]), await hmac(token, [toBytes(given)]));
}

/**
 * The server's side of an afid. The client sends its proof first, so an unauthenticated peer gets
 * nothing to test guesses against. Each afid allows one attempt.
 */
export class Challenge implements OpenFile {
  passed = false;
  readonly #nonce = newNonce();
  #unread = this.#nonce;
  #attempted = false;

  constructor(private readonly token: string) {}

  read(_offset: number, count: number): Uint8Array {
    const part = this.#unread.subarray(0, count);
    this.#unread = this.#unread.subarray(part.length);
    return part;
  }

  async write(_offset: number, data: Uint8Array): Promise<void> {
    if (this.#attempted) throw new NinepError(ERRORS.denied);
    this.#attempted = true;
    this.#unread = NO_BYTES;
    const clientNonce = data.subarray(0, AUTH_UNIT);
    const [expected, own] = await Promise.all([
      proof(this.token, "client", this.#nonce, clientNonce),
      proof(this.token, "server", this.#nonce, clientNonce),
    ]);
    if (!sameProof(expected, data.subarray(AUTH_UNIT))) throw new NinepError(ERRORS.denied);
    this.#unread = own;
    this.passed = true;
  }
}
