import { toText } from "../../base/bytes.ts";
import { bindLibc, cString, errno } from "../ffi/libc.ts";

const calls = bindLibc({
  listxattr: { parameters: ["buffer", "buffer", "usize"], result: "i32" },
  getxattr: { parameters: ["buffer", "buffer", "buffer", "usize"], result: "i32" },
});

/** The kernel's limit for a list of names, and for one value. */
const MAX_BYTES = 65536;
const ENODATA = 61;

/**
 * A file's extended attributes, which include its ACL and its security label, as text to compare.
 * Undefined when they cannot be read.
 */
export function attributesOf(path: string): string | undefined {
  const buffer = new Uint8Array(MAX_BYTES);
  const length = calls().listxattr(cString(path), buffer, BigInt(MAX_BYTES));
  if (length < 0) return undefined;
  // gVisor lists nothing for a host file that has attributes, but admits that it cannot read an ACL.
  const acl = calls().getxattr(cString(path), cString("system.posix_acl_access"), null, 0n);
  if (acl < 0 && errno() !== ENODATA) return undefined;
  let text = "";
  for (const name of toText(buffer.subarray(0, length)).split("\0").filter(Boolean).sort()) {
    const size = calls().getxattr(cString(path), cString(name), buffer, BigInt(MAX_BYTES));
    if (size < 0) return undefined;
    text += `${name}\0${buffer.subarray(0, size).toHex()}\0`;
  }
  return text;
}
