import type { SelfCommand } from "./self.ts";

const C_LIBRARIES: Readonly<Record<string, string>> = {
  linux: "libc.so.6",
  darwin: "/usr/lib/libSystem.B.dylib",
  freebsd: "libc.so.7",
};

/** Becomes `command`, keeping the process id, the directory and stdio. Its `env` is added. */
export function replaceProcess(command: SelfCommand): never {
  const { symbols } = Deno.dlopen(C_LIBRARIES[Deno.build.os] ?? "libc.so", {
    execv: { parameters: ["buffer", "buffer"], result: "i32" },
  });
  for (const [name, value] of Object.entries(command.env)) Deno.env.set(name, value);
  const encoder = new TextEncoder();
  // One block, passed to the call itself, so that the collector cannot free what argv points at.
  const words = [command.path, ...command.args].map((word) => encoder.encode(`${word}\0`));
  const block = new Uint8Array(words.reduce((sum, word) => sum + word.length, 0));
  const base = Deno.UnsafePointer.value(Deno.UnsafePointer.of(block));
  const argv = new BigUint64Array(words.length + 1);
  let offset = 0;
  for (const [index, word] of words.entries()) {
    block.set(word, offset);
    argv[index] = base + BigInt(offset);
    offset += word.length;
  }
  symbols.execv(block, argv);
  throw new Error(`cannot execute ${command.path}; is its file system mounted noexec?`);
}
