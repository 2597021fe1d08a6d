import { join } from "node:path";

async function unlockFolders(folder: string): Promise<void> {
  await Deno.chmod(folder, 0o700);
  for await (const entry of Deno.readDir(folder)) {
    if (entry.isDirectory) await unlockFolders(join(folder, entry.name));
  }
}

/** Removes a tree, including read-only folders such as Go's. Nothing may still be writing to it. */
export async function removeTree(folder: string): Promise<void> {
  try {
    await Deno.remove(folder, { recursive: true });
  } catch (error) {
    if (error instanceof Deno.errors.NotFound) return;
    await unlockFolders(folder);
    await Deno.remove(folder, { recursive: true });
  }
}
