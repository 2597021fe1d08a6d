import { attempt } from "../../../base/errors.ts";
import { checked, cString, libc } from "../../../host/ffi/libc.ts";
import { linuxLibc } from "../../../host/ffi/libc_linux.ts";
import { FAMILIES, tcpSocket } from "../../../host/ffi/loopback_linux.ts";

const SIOCSIFFLAGS = 0x8914n;
const IFF_UP = 1;
const FLAGS_OFFSET = 16;

/** Only ever call this in a new network namespace. */
export function raiseLoopback(): void {
  const request = new Uint8Array(40);
  request.set(cString("lo"));
  request[FLAGS_OFFSET] = IFF_UP;
  const fd = checked(tcpSocket(FAMILIES.ipv4), "making a socket");
  checked(linuxLibc().ioctl(fd, SIOCSIFFLAGS, request), "raising the loopback");
  libc().close(fd);
  // Lets `reach` and a dev server use port 80. A container may have this file read-only.
  attempt(() => Deno.writeTextFileSync("/proc/sys/net/ipv4/ip_unprivileged_port_start", "0"));
}

const [SIOCSIFADDR, SIOCSIFNETMASK] = [0x8916n, 0x891cn];

/** Returns a function that gives the loopback one more address. It binds nothing when called. */
export function addressAdder(): (address: string) => void {
  const { ioctl } = linuxLibc();
  libc().close(tcpSocket(FAMILIES.ipv4));
  return (address) => {
    const bytes = Uint8Array.from(address.split("."), Number);
    const fd = checked(tcpSocket(FAMILIES.ipv4), "making a socket");
    for (
      const [call, value] of [[SIOCSIFADDR, bytes], [SIOCSIFNETMASK, [255, 255, 255, 255]]] as const
    ) {
      const request = new Uint8Array(40);
      request.set(cString(`lo:${bytes.toHex()}`));
      request.set([FAMILIES.ipv4, 0, 0, 0, ...value], FLAGS_OFFSET);
      checked(ioctl(fd, call, request), `adding ${address}`);
    }
  };
}
