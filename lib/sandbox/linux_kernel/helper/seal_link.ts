import { bindLibc, checked } from "../../../host/ffi/libc.ts";

const owners = bindLibc({
  fchmod: { parameters: ["i32", "u32"], result: "i32" },
  fchown: { parameters: ["i32", "u32", "u32"], result: "i32" },
});

/** gVisor lets any process reopen another's descriptors, unless the file's own mode forbids it. */
export function sealLink(): void {
  const stranger = Deno.uid() === 1 ? 2 : 1;
  for (const fd of [0, 1, 2]) {
    checked(owners().fchmod(fd, 0), "closing the link to tools");
    checked(owners().fchown(fd, stranger, stranger), "closing the link to tools");
  }
}
