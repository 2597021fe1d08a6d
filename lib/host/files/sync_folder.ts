/** Fsyncs a folder, so that its entries survive a power cut. */
export async function syncFolder(path: string): Promise<void> {
  using folder = Deno.openSync(path);
  await folder.sync();
}
