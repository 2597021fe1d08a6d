/** Makes a folder's names survive a power cut. */
export async function syncFolder(path: string): Promise<void> {
  using folder = Deno.openSync(path);
  await folder.sync();
}
