import { attempt, messageOf, UserError } from "../../base/errors.ts";
import { shellQuote } from "../../base/shell_quote.ts";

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

export function newToken(): string {
  return crypto.getRandomValues(new Uint8Array(32)).toHex();
}

/** Creates the token file if it is missing. An existing token is kept, so it survives restarts. */
export function ensureToken(path: string): string {
  if (!attempt(() => Deno.lstatSync(path))) {
    // Hard-linked into place, so that concurrent starts agree and none reads a partial file.
    const draft = `${path}.${crypto.randomUUID()}`;
    try {
      Deno.writeTextFileSync(draft, `${newToken()}\n`, { mode: 0o600, createNew: true });
      Deno.linkSync(draft, path);
    } catch (error) {
      if (!(error instanceof Deno.errors.AlreadyExists)) {
        throw new UserError(`cannot create the token file ${path}: ${messageOf(error)}`);
      }
    } finally {
      attempt(() => Deno.removeSync(draft));
    }
  }
  return readToken(path);
}
