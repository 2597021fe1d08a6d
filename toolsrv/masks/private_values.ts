/**
 * Remembers, by keyed digest, which values a file held while git did not have them. A later
 * `git add -f .env`, or a copy into `.env.example`, then makes no secret pass for a placeholder.
 */
import { join } from "node:path";
import { attempt } from "../../lib/base/errors.ts";
import { dataFolder } from "../../lib/host/files/paths.ts";
import { digestOf } from "../../lib/sandbox/secrets/stand_ins.ts";

/** Past this the older half goes, since a tool can write new values without end. */
const MAX_DIGESTS = 20_000;
const DIGITS = 16;

/** Notes the `unshared` values of the file at `path`. Returns a test for all that were ever noted. */
export function notePrivate(path: string, unshared: readonly string[]): (value: string) => boolean {
  const file = join(dataFolder(), "private_values");
  const lineFor = (value: string): string => `${digestOf([path, value], DIGITS)}\n`;
  const known = new Set(attempt(() => Deno.readTextFileSync(file))?.split(/(?<=\n)/));
  const fresh = new Set(unshared.map(lineFor)).difference(known);
  if (fresh.size > 0) {
    const append = known.size + fresh.size <= MAX_DIGESTS;
    const lines = append ? [...fresh] : [...known, ...fresh].slice(-MAX_DIGESTS / 2);
    attempt(() => Deno.writeTextFileSync(file, lines.join(""), { append, mode: 0o600 }));
  }
  return (value) => unshared.includes(value) || known.has(lineFor(value));
}
