import { bindLibc, checked } from "../../../host/ffi/libc.ts";

const LINK = [0, 1, 2];

const owners = bindLibc({
  fchmod: { parameters: ["i32", "u32"], result: "i32" },
  fchown: { parameters: ["i32", "u32", "u32"], result: "i32" },
});

/** Keeps tools from reopening the link through /proc, where the guest's descriptors show. */
export function closeLinkToTools(): void {
  for (const fd of LINK) checked(owners().fchmod(fd, 0), "closing the link to tools");
}

/** Also gives the link away, since under gVisor nothing stops its owner's chmod. */
export function sealLink(): void {
  closeLinkToTools();
  const stranger = Deno.uid() === 1 ? 2 : 1;
  for (const fd of LINK) checked(owners().fchown(fd, stranger, stranger), "giving the link away");
}
