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

const listFile = (): string => join(dataFolder(), "private_values");
const listed = (): string => attempt(() => Deno.readTextFileSync(listFile())) ?? "";
const lineFor = (path: string, value: string): string => `${digestOf([path, value], DIGITS)}\n`;

export const wasPrivate = (path: string, value: string): boolean =>
  listed().includes(lineFor(path, value));

export function rememberPrivate(path: string, values: readonly string[]): void {
  const known = new Set(listed().split(/(?<=\n)/));
  const fresh = new Set(values.map((value) => lineFor(path, value))).difference(known);
  if (fresh.size === 0) return;
  const append = known.size + fresh.size <= MAX_DIGESTS;
  const lines = append ? [...fresh] : [...known, ...fresh].slice(-MAX_DIGESTS / 2);
  attempt(() => Deno.writeTextFileSync(listFile(), lines.join(""), { append, mode: 0o600 }));
}
