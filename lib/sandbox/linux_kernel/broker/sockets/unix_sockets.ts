/** Gives tools Unix sockets that reach each other, and none of the host's. */
import { MAX_UNIX_NAME, privateName, unixAddress } from "./addresses.ts";
import { E, fail } from "../calls/errors.ts";
import { AT, close, handleOf, O, orFail, statusOf, system, tryOpenPath } from "../calls/kernel.ts";
import { OwnFiles } from "../files/own_files.ts";
import { exists, type FileContext } from "../files/paths.ts";

/** File times come from a clock that lags by up to a tick or two. */
const CLOCK_TICK_MS = 50;

const randomName = (): string => crypto.getRandomValues(new Uint8Array(5)).toHex();

export class UnixSockets {
  readonly #prefix = `\0${randomName()}/`;
  readonly #own = new OwnFiles();

  bind({ call, paths, rules }: FileContext, socket: number, name: string): void {
    const bindAs = (path: string): void => {
      const address = unixAddress(path);
      system("bind", socket, address, address.length);
    };
    // An empty name asks the kernel to choose an abstract one.
    if (name === "" || name[0] === "\0") {
      return bindAs(privateName(name || randomName(), this.#prefix));
    }

    const entry = paths.entry(AT.FDCWD, name);
    if (!rules.mayName(entry.path)) fail(exists(entry) ? E.ADDRINUSE : E.ACCES);
    // A socket reports the name that it was bound to, and programs pass that on. So the broker uses
    // the tool's own spelling, unless that has a link in it, which the tool could change.
    const from = paths.file(AT.FDCWD, ".");
    const isPlain = `${from.path}/${name}` === entry.path;
    system("fchdir", isPlain ? from.fd : entry.folder);
    call.adoptUmask();
    const started = Date.now();
    bindAs(isPlain ? name : entry.path.length < MAX_UNIX_NAME ? entry.path : entry.name);

    const made = orFail(tryOpenPath(entry.folder, entry.name, O.NOFOLLOW));
    const { born = started } = statusOf(made);
    // Another sandbox in this folder may have moved a socket of the host's to the name meanwhile.
    if (born > started - CLOCK_TICK_MS) this.#own.add(made);
    else close(made);
  }

  /** The address by which the broker reaches the socket that a tool calls `name`. */
  destination({ paths, rules }: FileContext, name: string): Uint8Array<ArrayBuffer> {
    if (name[0] === "\0") return unixAddress(privateName(name, this.#prefix));
    const file = paths.file(AT.FDCWD, name);
    // A socket that an earlier sandbox left must look dead, so that its program starts a new one.
    if (!this.#own.has(file)) fail(rules.mayChange(file.path) ? E.CONNREFUSED : E.ACCES);
    return unixAddress(handleOf(file.fd));
  }
}
