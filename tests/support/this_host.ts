/** What this user has on this host. Nothing here asks the product, whose claims it checks. */
import { join } from "node:path";
import { attempt } from "../../lib/base/errors.ts";

const text = (path) => attempt(() => Deno.readTextFileSync(path)) ?? "";
const exists = (path) => attempt(() => Deno.statSync(path)) !== undefined;

export function landlockAbi() {
  const [CREATE_RULESET, ASK_VERSION] = [444n, 1n];
  const libc = Deno.dlopen("libc.so.6", {
    syscall: { parameters: ["i64", "i64", "i64", "i64"], result: "i32" },
  });
  const abi = libc.symbols.syscall(CREATE_RULESET, 0n, 0n, ASK_VERSION);
  libc.close();
  return Math.max(abi, 0);
}

export function kernelIsAtLeast(major, minor) {
  const [ownMajor, ownMinor] = Deno.osRelease().split(".").map((part) => parseInt(part));
  return ownMajor > major || (ownMajor === major && ownMinor >= minor);
}

export const hasSubordinateIds = () =>
  exists("/usr/bin/newuidmap") &&
  RegExp(`^(${output("id", ["-un"])}|${Deno.uid()}):`, "m").test(text("/etc/subuid"));

function output(program, args, env) {
  const ran = attempt(() => new Deno.Command(program, { args, env, stdin: "null" }).outputSync());
  return new TextDecoder().decode(ran?.stdout).trim();
}

/** Makes a child of this process's cgroup in each hierarchy, lists its files, and removes it. */
function filesOfChildCgroups() {
  const unified = exists("/sys/fs/cgroup/cgroup.procs") ? "" : "unified";
  return [...text("/proc/self/cgroup").matchAll(/^\d+:([^:]*):(.*)$/gm)].flatMap(
    ([, controllers, own]) => {
      const child = join("/sys/fs/cgroup", controllers || unified, own, crypto.randomUUID());
      if (!exists(join(child, "../cgroup.procs"))) return [];
      attempt(() => Deno.mkdirSync(child));
      const names = attempt(() => Array.from(Deno.readDirSync(child), ({ name }) => name));
      attempt(() => Deno.removeSync(child));
      return names ?? [];
    },
  );
}

function filesOfSystemdScope() {
  if (!exists("/run/systemd/system") || !exists("/sys/fs/cgroup/cgroup.procs")) return [];
  const list = 'ls "/sys/fs/cgroup$(sed -n s/^0:://p /proc/self/cgroup)"';
  const scope = ["--scope", "--quiet", "--collect", "--property=Delegate=yes", "sh", "-c", list];
  const args = Deno.uid() === 0 ? scope : ["--user", ...scope];
  return output("systemd-run", args, { XDG_RUNTIME_DIR: `/run/user/${Deno.uid()}` }).split("\n");
}

/** What a cgroup that this user makes can do. */
export function ownCgroups() {
  const files = Deno.build.os === "linux"
    ? filesOfChildCgroups().concat(filesOfSystemdScope())
    : [];
  const has = (...names) => names.some((name) => files.includes(name));
  return {
    memory: has("memory.max", "memory.limit_in_bytes"),
    countsSwap: has("memory.swap.max", "memory.memsw.limit_in_bytes") ||
      Deno.systemMemoryInfo().swapTotal === 0,
    tasks: has("pids.max"),
    cpu: has("cpu.max", "cpu.cfs_quota_us"),
    freeze: has("cgroup.freeze", "freezer.state"),
  };
}

/** For `stepWith`. */
export const needsFreezer = () =>
  !ownCgroups().freeze && "needs a cgroup that this user can freeze";
