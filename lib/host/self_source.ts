import { dirname, join } from "node:path";
import { privateCopy } from "./self_cache.ts";

const SOURCE_FOLDERS = ["lib", "olliesrv", "toolsrv"];
const PROJECT_FILES = ["deno.json", "deno.lock"];

/** Lists the files below `folder`, except tests, as sorted paths relative to `root`. */
export function sourceFilesIn(root: string, folder: string): string[] {
  return [...Deno.readDirSync(join(root, folder))].flatMap(({ name, isDirectory }) => {
    if (name.startsWith(".") || name.endsWith("~") || name.endsWith("_test.ts")) return [];
    return isDirectory ? sourceFilesIn(root, join(folder, name)) : [join(folder, name)];
  }).sort();
}

/** Makes a private copy of the checkout at `root`, named by the hash of its content. */
export async function copySource(root: string): Promise<string> {
  const files = [...PROJECT_FILES, ...SOURCE_FOLDERS.flatMap((name) => sourceFilesIn(root, name))]
    .map((path) => ({ path, content: Deno.readFileSync(join(root, path)) }));
  // Web Crypto, because loading node:crypto takes longer than all of this.
  const parts = files.flatMap(({ path, content }) => [`${path}\0${content.length}\0`, content]);
  const digest = await crypto.subtle.digest("SHA-256", await new Blob(parts).arrayBuffer());
  return privateCopy(`source-${new Uint8Array(digest, 0, 16).toHex()}`, (folder) => {
    for (const { path, content } of files) {
      Deno.mkdirSync(dirname(join(folder, path)), { recursive: true });
      Deno.writeFileSync(join(folder, path), content);
    }
  });
}
