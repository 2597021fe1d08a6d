import { Buffer } from "node:buffer";
import { dirname, join } from "node:path";
import { ERRORS, invalidArgument, NinepError } from "../../lib/9p/errors.ts";
import type { DirectoryNode, Node } from "../../lib/9p/node.ts";
import { dynamicDirectory } from "../../lib/9p/server/directories.ts";
import { storedFile } from "../../lib/9p/server/files.ts";
import { attempt } from "../../lib/base/errors.ts";
import { canonicalPath, isWithin } from "../../lib/host/files/paths.ts";
import { entriesOf, exists } from "../../lib/host/files/probes.ts";
import { decodeUserText } from "../../lib/host/files/user_file.ts";
import { type ConfigSubfolder, configSubfolder } from "../agent/config/folders.ts";
import { Secrets } from "./config_secrets.ts";

const MAX_BYTES = 1024 * 1024;

interface ServedFolder {
  readonly kind: ConfigSubfolder;
  readonly fileMode: number;
  readonly nests?: boolean;
  readonly secrets?: Secrets;
}

/** A served file or folder. It survives saves and renames, so that its qid stays the same. */
interface Entry {
  name: string;
  readonly node: Node;
}

function replaceFile(path: string, bytes: Uint8Array): void {
  const temporary = join(dirname(path), `.${crypto.randomUUID()}.tmp`);
  const mode = (Deno.statSync(path).mode ?? 0o600) & 0o777;
  try {
    Deno.writeFileSync(temporary, bytes, { createNew: true, mode });
    using file = Deno.openSync(temporary, { write: true });
    file.syncSync();
    Deno.renameSync(temporary, path);
  } finally {
    attempt(() => Deno.removeSync(temporary));
  }
}

/** Applies `edit` to the text in `bytes`. Other bytes, as in a swap file, are preserved. */
function edited(bytes: Uint8Array, edit: (text: string) => string): Uint8Array {
  const isWide = bytes[0] === 0xff || bytes[0] === 0xfe;
  const wide = isWide ? attempt(() => decodeUserText(bytes, "")) : undefined;
  if (wide !== undefined) return Buffer.from(edit(wide));
  return Buffer.from(edit(Buffer.from(bytes).toString("latin1")), "latin1");
}

/** Resolves `path`. Undefined if a link leads out of the config subfolder, perhaps to keys. */
function resolveInside({ kind }: ServedFolder, path: string): string | undefined {
  const real = attempt(() => Deno.realPathSync(path));
  return real && isWithin(real, canonicalPath(configSubfolder(kind))) ? real : undefined;
}

function contentOf(served: ServedFolder, path: () => string) {
  const { secrets } = served;
  const real = () => {
    const found = resolveInside(served, path());
    if (!found) throw new NinepError(ERRORS.notFound);
    return found;
  };
  const size = () => Deno.statSync(real()).size;
  const load = () => {
    if (size() > MAX_BYTES) throw new Error("it is over the limit of 1 MiB");
    const bytes = Deno.readFileSync(real());
    return secrets ? edited(bytes, (text) => secrets.hide(text)) : bytes;
  };
  return {
    load,
    // One file that cannot be read must not fail its folder's listing.
    length: () => (secrets && attempt(load)?.length) ?? attempt(size) ?? 0,
    save: (_text: string, bytes: Uint8Array) =>
      replaceFile(real(), secrets ? edited(bytes, (text) => secrets.restore(text)) : bytes),
  };
}

function childrenOf(served: ServedFolder, folder: () => string) {
  const entries = new Map<string, Entry>();

  const kindOf = (name: string): Node["kind"] | undefined => {
    const real = resolveInside(served, join(folder(), name));
    const info = real ? attempt(() => Deno.statSync(real)) : undefined;
    return info?.isFile ? "file" : info?.isDirectory && served.nests ? "directory" : undefined;
  };

  const pathForNew = (name: string): string => {
    if (/\p{Cc}/u.test(name)) throw invalidArgument("the name holds a control character");
    const path = join(folder(), name);
    if (exists(path) && !kindOf(name)) throw new NinepError(ERRORS.exists);
    return path;
  };

  const addEntry = (name: string, kind: Node["kind"]): Entry => {
    const path = () => {
      if (entries.get(entry.name) !== entry) throw new NinepError(ERRORS.notFound);
      return join(folder(), entry.name);
    };
    const common = {
      name: () => entry.name,
      modified: () => attempt(() => Deno.statSync(path()).mtime?.getTime()) ?? 0,
      remove() {
        Deno.removeSync(path());
        entries.delete(entry.name);
      },
      rename(to: string) {
        Deno.renameSync(path(), pathForNew(to));
        entries.delete(entry.name);
        entries.set(entry.name = to, entry);
      },
    };
    const node = kind === "file"
      ? storedFile({ ...common, ...contentOf(served, path), mode: served.fileMode, replaces: true })
      : dynamicDirectory({ ...common, ...childrenOf(served, path) });
    const entry: Entry = { name, node };
    entries.set(name, entry);
    return entry;
  };

  const lookup = (name: string): Node | undefined => {
    const kind = kindOf(name);
    if (!kind) return void entries.delete(name);
    const known = entries.get(name);
    return (known?.node.kind === kind ? known : addEntry(name, kind)).node;
  };

  return {
    lookup,
    list: () =>
      entriesOf(folder()).map(({ name }) => name).sort().flatMap((name) => lookup(name) ?? []),
    create(name: string, kind: Node["kind"]): Node {
      if (kind === "directory" && !served.nests) throw new NinepError(ERRORS.denied);
      Deno.mkdirSync(configSubfolder(served.kind), { recursive: true, mode: 0o700 });
      if (!resolveInside(served, folder())) throw new NinepError(ERRORS.notFound);
      if (kind === "directory") Deno.mkdirSync(pathForNew(name), { mode: 0o700 });
      else Deno.writeTextFileSync(pathForNew(name), "", { createNew: true, mode: 0o600 });
      return addEntry(name, kind).node;
    },
  };
}

/** Serves `a/`, `sk/` and `t/`. Saves are not validated, so that editors' scratch files work. */
export function configDirectories(): DirectoryNode[] {
  const folders: Record<string, ServedFolder> = {
    a: { kind: "agents", fileMode: 0o666, secrets: new Secrets() },
    sk: { kind: "skills", fileMode: 0o666, nests: true },
    t: { kind: "tools", fileMode: 0o777 },
  };
  return Object.entries(folders).map(([name, served]) =>
    dynamicDirectory({ name, ...childrenOf(served, () => configSubfolder(served.kind)) })
  );
}
