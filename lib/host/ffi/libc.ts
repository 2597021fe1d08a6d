/** The POSIX calls that Deno does not offer, with the numbers that differ between systems. */

const SYSTEMS = {
  linux: { library: "libc.so.6", errno: "__errno_location", EAGAIN: 11 },
  darwin: { library: "/usr/lib/libSystem.B.dylib", errno: "__error", EAGAIN: 35 },
  freebsd: { library: "libc.so.7", errno: "__error", EAGAIN: 35 },
};
const system = SYSTEMS[Deno.build.os as keyof typeof SYSTEMS] ?? SYSTEMS.linux;

export const EPERM = 1;
export const ENOENT = 2;
export const EINTR = 4;
export const EACCES = 13;
export const EAGAIN = system.EAGAIN;

export const SIGHUP = 1;
export const SIGKILL = 9;
export const SIGTERM = 15;
export const WNOHANG = 1;
export const POLLIN = 1;
export const POLLOUT = 4;

/**
 * Binds each libc function at its first use: a binding costs a fifth of a millisecond, most are
 * never used by a given process, and importing must work on any system.
 */
export function bindLibc<const S extends Deno.ForeignLibraryInterface>(
  symbols: S,
): () => Deno.DynamicLibrary<S>["symbols"] {
  const bound = {} as Deno.DynamicLibrary<S>["symbols"];
  for (const [name, signature] of Object.entries(symbols)) {
    Object.defineProperty(bound, name, {
      configurable: true,
      get() {
        const cell = errnoCell ??= findErrno();
        // Binding may overwrite an errno that a caller has not read yet.
        const pending = cell[0]!;
        const value = Deno.dlopen(system.library, { [name]: signature }).symbols[name];
        Object.defineProperty(bound, name, { value });
        cell[0] = pending;
        return value;
      },
    });
  }
  return () => bound;
}

let errnoCell: Int32Array | undefined;

function findErrno(): Int32Array {
  const { symbols } = Deno.dlopen(system.library, {
    locate: { name: system.errno, parameters: [], result: "pointer" },
  });
  return new Int32Array(Deno.UnsafePointerView.getArrayBuffer(symbols.locate()!, 4));
}

export function errno(): number {
  return errnoCell?.[0] ?? 0;
}

export const libc = bindLibc({
  read: { parameters: ["i32", "buffer", "usize"], result: "i32" },
  write: { parameters: ["i32", "buffer", "usize"], result: "i32" },
  close: { parameters: ["i32"], result: "i32" },
  poll: { parameters: ["buffer", "u32", "i32"], result: "i32" },
  kill: { parameters: ["i32", "i32"], result: "i32" },
  waitpid: { parameters: ["i32", "buffer", "i32"], result: "i32" },
  strerror: { parameters: ["i32"], result: "pointer" },
});

export class SystemError extends Error {
  constructor(action: string, readonly errno: number) {
    super(`${action}: ${Deno.UnsafePointerView.getCString(libc().strerror(errno)!)}`);
  }
}

/** Returns a libc call's result, or throws a SystemError that names `action` if it is negative. */
export function checked(result: number, action: string): number {
  if (result < 0) throw new SystemError(action, errno());
  return result;
}

const encoder = new TextEncoder();

function refuseNul(text: string): void {
  if (text.includes("\0")) throw new Error(`${JSON.stringify(text)} holds a NUL character`);
}

export function cString(text: string): Uint8Array<ArrayBuffer> {
  refuseNul(text);
  return encoder.encode(`${text}\0`);
}

export function addressOf(buffer: BufferSource): bigint {
  return Deno.UnsafePointer.value(Deno.UnsafePointer.of(buffer));
}

/** Builds a `char *[]`. The strings are in the same buffer, so they are freed only with it. */
export function cStringArray(texts: readonly string[]): Uint8Array<ArrayBuffer> {
  texts.forEach(refuseNul);
  const strings = encoder.encode(`${texts.join("\0")}\0`);
  const start = (texts.length + 1) * 8;
  const block = new Uint8Array(new ArrayBuffer(start + strings.length));
  block.set(strings, start);
  const pointers = new BigUint64Array(block.buffer, 0, texts.length);
  const base = addressOf(block);
  for (let index = 0, at = start; index < texts.length; at = block.indexOf(0, at) + 1) {
    pointers[index++] = base + BigInt(at);
  }
  return block;
}

export function cEnvironment(env: Readonly<Record<string, string>>): Uint8Array<ArrayBuffer> {
  return cStringArray(Object.entries(env).map(([name, value]) => `${name}=${value}`));
}

/** Sleeps, blocking this thread. */
export function pause(milliseconds: number): void {
  libc().poll(null, 0, milliseconds);
}
