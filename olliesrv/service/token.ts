import { attempt, messageOf, UserError } from "../../lib/host/errors.ts";
import { shellQuote } from "../../lib/host/shell_quote.ts";

const MIN_LENGTH = 16;
const MAX_BYTES = 4096;

export function readToken(path: string): string {
  let info: Deno.FileInfo, token: string;
  try {
    info = Deno.statSync(path);
    token = info.isFile && info.size <= MAX_BYTES ? Deno.readTextFileSync(path).trim() : "";
  } catch (error) {
    throw new UserError(`cannot read the token file ${path}: ${messageOf(error)}`);
  }
  if (token.length < MIN_LENGTH || /\s/.test(token)) {
    throw new UserError(
      `the token file ${path} must hold one word of ${MIN_LENGTH} to ${MAX_BYTES} characters`,
    );
  }
  if ((info.mode ?? 0) & 0o077) {
    throw new UserError(
      `the token file ${path} is open to others; run: chmod 600 ${shellQuote(path)}`,
    );
  }
  return token;
}

/** Keeps a token that is already there, so that clients outlast a restart. */
export function ensureToken(path: string): void {
  if (attempt(() => Deno.statSync(path).size)) return;
  const bytes = [...crypto.getRandomValues(new Uint8Array(32))];
  const token = bytes.map((byte) => byte.toString(16).padStart(2, "0")).join("");
  Deno.writeTextFileSync(path, `${token}\n`, { mode: 0o600 });
}
