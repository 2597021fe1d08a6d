import { join } from "node:path";
import { attempt } from "../../lib/host/errors.ts";
import { entriesOf } from "../../lib/host/file_probes.ts";
import { markOf } from "../../lib/sandbox/linux/limits/remains.ts";
import { processes } from "../support/served.ts";

const text = (path) => attempt(() => Deno.readTextFileSync(path)) ?? "";

function cgroupsIn(folder) {
  return (attempt(() => entriesOf(folder)) ?? []).filter(({ isDirectory }) => isDirectory)
    .flatMap(({ name }) => [join(folder, name), ...cgroupsIn(join(folder, name))]);
}

/** Tells what one world has left on the machine from what other tests are using. */
export function remainsOf(root, dataFolders) {
  const refs = new Set();
  const folders = dataFolders.map((data) => join(data, "sandboxes"));
  const sandboxes = () => folders.flatMap((folder) => entriesOf(folder)).map(({ name }) => name);
  const watcher = Deno.watchFs(
    folders.map((folder) => (Deno.mkdirSync(folder, { recursive: true, mode: 0o700 }), folder)),
    { recursive: false },
  );
  const watched = (async () => {
    for await (const { paths } of watcher) {
      for (const ref of paths.map((path) => path.split("/").at(-1))) if (markOf(ref)) refs.add(ref);
    }
  })();
  function isOwn({ pid, command }) {
    const limits = text(`/proc/${pid}/limits`);
    return [command, text(`/proc/${pid}/environ`), text(`/proc/${pid}/mountinfo`)]
      .some((facts) => facts.includes(root)) ||
      [...refs].some((ref) => limits.includes(markOf(ref)));
  }
  return {
    refs,
    list: () => [
      ...processes().filter(isOwn).map(({ pid, command }) => `process ${pid} ${command}`),
      ...text("/proc/self/mountinfo").split("\n").filter((mount) => mount.includes(root)),
      ...cgroupsIn("/sys/fs/cgroup").filter((path) => refs.has(/ollie-(\w+)/.exec(path)?.[1])),
      ...sandboxes().map((ref) => `sandbox folder ${ref}`),
    ],
    [Symbol.asyncDispose]() {
      watcher.close();
      return watched;
    },
  };
}
