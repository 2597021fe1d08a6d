import { Buffer } from "node:buffer";

const ELF_64_LITTLE_ENDIAN = "7f454c460201";
const MACH_O_64 = "cffaedfe";
const ELF_MACHINES: Record<number, string> = { 62: "linux-x86_64", 183: "linux-aarch64" };
const MACH_O_CPUS: Record<number, string> = {
  0x1000007: "darwin-x86_64",
  0x100000c: "darwin-aarch64",
};

/** The name of an executable's target, read from its ELF or Mach-O header. */
export function executableTarget(path: string): string | undefined {
  using file = Deno.openSync(path);
  const start = Buffer.alloc(20);
  file.readSync(start);
  const magic = start.toString("hex");
  if (magic.startsWith(ELF_64_LITTLE_ENDIAN)) return ELF_MACHINES[start.readUInt16LE(18)];
  return magic.startsWith(MACH_O_64) ? MACH_O_CPUS[start.readUInt32LE(4)] : undefined;
}
