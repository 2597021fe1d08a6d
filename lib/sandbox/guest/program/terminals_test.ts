import assert from "node:assert/strict";
import { attempt } from "../../../base/errors.ts";
import { cString, libc } from "../../../host/ffi/libc.ts";
import { linuxLibc, O_CLOEXEC, O_NOCTTY, O_RDWR } from "../../../host/ffi/libc_linux.ts";
import { linux } from "../../../host/processes/os_linux.ts";
import { startTool } from "./start_tool.ts";

const fileOf = (fd) => attempt(() => Deno.readLinkSync(`/proc/self/fd/${fd}`));

/** Starts `stty size` on a Linux PTY, with `changes` made to the system's operations. */
function sizeWith(changes, onRelay = () => {}) {
  const [original, folder] = [{ ...linux }, Deno.cwd()];
  let master;
  const stream = { relayOutput: (fd) => (onRelay(), master = fd), relayInput() {} };
  const settings = { workspace: folder, dir: folder, env: { PATH: "/usr/bin:/bin" } };
  Object.assign(linux, changes);
  try {
    const pid = startTool({ argv: ["stty", "size"] }, { columns: 91, rows: 17 }, settings, stream);
    libc().waitpid(pid, null, 0);
    const output = new Uint8Array(64);
    return new TextDecoder().decode(output.subarray(0, libc().read(master, output, 64n)));
  } finally {
    stream.device?.release();
    delete linux.openSlave;
    Object.assign(linux, original);
  }
}

Deno.test("where the system asks for it, the slave is open from before set-up until the start", () => {
  const { resizeTerminal } = linux;
  let slave, path;
  const isOpen = () => slave !== undefined && fileOf(slave)?.split(" ")[0] === path;
  const output = sizeWith({
    openSlave: (named) =>
      slave = linuxLibc().open(cString(path = named), O_RDWR | O_NOCTTY | O_CLOEXEC, 0),
    resizeTerminal: (...args) => (assert(isOpen()), resizeTerminal(...args)),
    terminalPrefix: () => void assert(isOpen()),
  }, () => assert(isOpen()));
  assert.equal(output, "17 91\r\n");
  assert(!isOpen(), "the guest has closed its own copy");
});

Deno.test("a slave that cannot be opened leaves no master open", () => {
  const { openTerminal } = linux;
  let master;
  const changes = {
    openTerminal: () => master = openTerminal(),
    openSlave: () => assert.fail("refused"),
  };
  assert.throws(() => sizeWith(changes), /refused/);
  assert.doesNotMatch(fileOf(master) ?? "", /ptmx/);
});
