import { bindLibc } from "../../host/ffi/libc.ts";

const files = bindLibc({
  lseek: { parameters: ["i32", "i64", "i32"], result: "i64" },
  pread: { parameters: ["i32", "buffer", "usize", "i64"], result: "i32" },
});

const SEEK_SET = 0;
const SEEK_CUR = 1;

/** Stdin when it is a file. Reads use pread, since a parent script shares the file's offset. */
export function seekableStdin() {
  const start = Deno.stdin.isTerminal() ? -1n : files().lseek(0, 0n, SEEK_CUR);
  if (start < 0n) return undefined;
  let offset = start;
  return {
    read(buffer: Uint8Array<ArrayBuffer>): number | null {
      const count = files().pread(0, buffer, BigInt(buffer.length), offset);
      if (count <= 0) return null;
      offset += BigInt(count);
      return count;
    },
    /** Moves the offset past what the command really read. */
    consume: (bytes: number) => void files().lseek(0, start + BigInt(bytes), SEEK_SET),
  };
}
