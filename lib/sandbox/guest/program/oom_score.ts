import { libc } from "../../../host/ffi/libc.ts";
import { currentOs } from "../../../host/processes/os.ts";
import { OOM_SCORE_VARIABLE } from "../messages.ts";

const MAX_OOM_SCORE = new TextEncoder().encode("1000");

const fd = Number(Deno.env.get(OOM_SCORE_VARIABLE) ?? -1);
const buffer = new Uint8Array(16);
const own = buffer.subarray(0, fd < 0 ? 0 : Math.max(libc().read(fd, buffer, 16n), 0));
if (fd >= 0) currentOs().setCloseOnExec(fd, true);

/** Runs `spawn` at the highest OOM score, so that the kernel kills the child before the guest. */
export function withMaxOomScore(spawn: () => number): number {
  if (own.length === 0) return spawn();
  libc().write(fd, MAX_OOM_SCORE, BigInt(MAX_OOM_SCORE.length));
  try {
    return spawn();
  } finally {
    libc().write(fd, own, BigInt(own.length));
  }
}
