import { attempt, messageOf, UserError } from "../../base/errors.ts";
import { shellQuote } from "../../base/shell_quote.ts";

const OTHERS_ANY = 0o077;
const OTHERS_WRITE = 0o022;

function check(path: string, info: Deno.FileInfo, role: string, forbidden: number): void {
  if (!info.isDirectory) {
    const kind = info.isSymlink ? "a symbolic link" : "not a directory";
    throw new UserError(`the ${role} ${path} is ${kind}; remove it, or name another`);
  }
  if (info.uid !== Deno.uid()) {
    throw new UserError(`the ${role} ${path} belongs to another user (${info.uid}); name another`);
  }
  if ((info.mode ?? 0) & forbidden) {
    throw new UserError(
      `the ${role} ${path} is open to others; run: chmod 700 ${shellQuote(path)}`,
    );
  }
}

function create(path: string, role: string): void {
  try {
    Deno.mkdirSync(path, { recursive: true, mode: 0o700 });
  } catch (error) {
    // A file is in the way, for which `check` gives a better message.
    if (error instanceof Deno.errors.AlreadyExists) return;
    throw new UserError(`cannot create the ${role} ${path}: ${messageOf(error)}`);
  }
}

/** Refuses a link, and a folder that anybody else owns or can enter. `role` names it in errors. */
export function checkPrivateFolder(path: string, role: string): void {
  check(path, Deno.lstatSync(path), role, OTHERS_ANY);
}

export function ensurePrivateFolder(path: string, role: string): void {
  create(path, role);
  checkPrivateFolder(path, role);
}

/** Like `ensurePrivateFolder`, but allows a link and read access: the user may have made it. */
export function ensureOwnFolder(path: string, role: string): void {
  create(path, role);
  check(path, Deno.statSync(path), role, OTHERS_WRITE);
}

const CLAIM_ATTEMPTS = 5;

/** Creates `folder` and locks it until the returned file is closed. */
export function lockNewFolder(folder: string, mode: number): Deno.FsFile {
  // Retried, since another toolsrv may remove the folder as abandoned before it is locked.
  for (let tries = 0; tries < CLAIM_ATTEMPTS; tries++) {
    Deno.mkdirSync(folder, { recursive: true, mode });
    const lock = attempt(() => Deno.openSync(folder));
    lock?.lockSync(true);
    if (lock && attempt(() => Deno.statSync(folder))?.ino === lock.statSync().ino) return lock;
    lock?.close();
  }
  throw new Error(`${folder} keeps being removed`);
}
