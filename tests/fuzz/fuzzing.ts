/** The fuzz tests are seeded and quick. OLLIE_FUZZ_SECONDS=N runs each for that long on a new seed. */
import { Buffer } from "node:buffer";
import * as fc from "fast-check";
import { attempt } from "../../lib/base/errors.ts";

const SECONDS = Number(Deno.env.get("OLLIE_FUZZ_SECONDS") ?? 0);
const SEED = Number(Deno.env.get("OLLIE_FUZZ_SEED") ?? (SECONDS ? Date.now() % 2 ** 31 : 8));

/** Checks `holds` on `runs` inputs. A failure names its seed, for OLLIE_FUZZ_SEED. */
export async function fuzz(runs, input, holds, { inputsEach = 1 } = {}) {
  const property = fc.asyncProperty(input, async (value) => void await holds(value));
  const end = Date.now() + SECONDS * 1000;
  let seed = SEED;
  do await fc.assert(property, { seed: seed++, numRuns: runs, endOnFailure: true }); while (
    Date.now() < end
  );
  if (SECONDS) console.log(`${(seed - SEED) * runs * inputsEach} inputs, from seed ${SEED}`);
}

/** A temporary folder, in memory where the host has that: on a disk, each input waits for a flush. */
export function quickFolder() {
  const path = attempt(() => Deno.makeTempDirSync({ dir: "/dev/shm", prefix: "ollie-fuzz-" })) ??
    Deno.makeTempDirSync();
  return { path, [Symbol.dispose]: () => Deno.removeSync(path, { recursive: true }) };
}

const telling = fc.constantFrom(0, 1, 0x7f, 0x80, 0xff, ...Buffer.from("\r\n\t \"'\\#=:/-.09"));
const edit = fc.record({
  at: fc.noBias(fc.nat()),
  dropped: fc.constantFrom(0, 1, 1, 1, 2, 4, 30),
  added: fc.array(fc.oneof(telling, fc.nat(255)), { maxLength: 4 }),
  inPlace: fc.boolean(),
});

function applyEdit(bytes, { at, dropped, added, inPlace }) {
  const start = at % (bytes.length + 1);
  const rest = bytes.subarray(start + (inPlace ? added.length : dropped));
  return Buffer.concat([bytes.subarray(0, start), Buffer.from(added), rest]);
}

/** Bytes: mostly a `valid` text or byte string with a few edits, and sometimes noise. */
export function damaged(valid) {
  const edited = fc.tuple(valid, fc.array(edit, { maxLength: 3 }))
    .map(([input, edits]) => edits.reduce(applyEdit, Buffer.from(input)));
  return fc.oneof({ arbitrary: edited, weight: 9 }, fc.uint8Array({ maxLength: 200, size: "max" }))
    .map((bytes) => new Uint8Array(bytes));
}

/** Some of `samples`, in any order. */
export const someOf = (samples, maxLength = 8) =>
  fc.array(fc.constantFrom(...samples), { minLength: 1, maxLength, size: "max" });

/** What JavaScript throws at a bug, as opposed to a refusal that somebody worded. */
export const isSlip = (error) =>
  !(error instanceof Error) ||
  [TypeError, RangeError, ReferenceError, SyntaxError].some((kind) => error instanceof kind);

/** A fake socket that gives `bytes`, `step` at a time, and keeps what it is sent. */
export function endSaying(bytes, step) {
  return {
    heard: "",
    closed: false,
    read(into) {
      const count = Buffer.from(bytes.subarray(0, step)).copy(into);
      bytes = bytes.subarray(count);
      return Promise.resolve(count || null);
    },
    write(data) {
      this.heard += Buffer.from(data).toString("latin1");
      return Promise.resolve(data.length);
    },
    closeWrite: () => Promise.resolve(),
    close() {
      this.closed = true;
    },
  };
}
