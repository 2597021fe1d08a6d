import { libc } from "../../../host/ffi/libc.ts";
import { currentOs } from "../../../host/processes/os.ts";
import { OOM_SCORE_VARIABLE } from "../messages.ts";

const FIRST_TO_DIE = new TextEncoder().encode("1000");

const fd = Number(Deno.env.get(OOM_SCORE_VARIABLE) ?? -1);
const buffer = new Uint8Array(16);
const own = buffer.subarray(0, fd < 0 ? 0 : Math.max(libc().read(fd, buffer, 16n), 0));
if (fd >= 0) currentOs().setCloseOnExec(fd, true);

/** What `spawn` starts is killed before the guest when memory runs out, however small it is. */
export function asFirstToDie(spawn: () => number): number {
  if (own.length === 0) return spawn();
  libc().write(fd, FIRST_TO_DIE, BigInt(FIRST_TO_DIE.length));
  try {
    return spawn();
  } finally {
    libc().write(fd, own, BigInt(own.length));
  }
}
