import { attempt } from "../../lib/base/errors.ts";
import { eventually } from "./world.ts";

/** Every process as `{ pid, parent, command }`, without the dead that nobody has reaped yet. */
export function processes() {
  const args = ["-A", "-ww", "-o", "pid=,ppid=,stat=,args="];
  const table = new TextDecoder().decode(new Deno.Command("ps", { args }).outputSync().stdout);
  return [...table.matchAll(/^ *(\d+) +(\d+) +[^Z ]\S* +(.*)$/gm)]
    .map(([, pid, parent, command]) => ({ pid: Number(pid), parent: Number(parent), command }));
}

export function descendantsOf(pid, all = processes()) {
  return all.filter(({ parent }) => parent === pid)
    .flatMap((child) => [child, ...descendantsOf(child.pid, all)]);
}

export const childrenOf = (pid) =>
  processes().filter(({ parent }) => parent === pid).map((child) => child.pid);

/** The host's live processes whose command line holds `mark`. */
export function processesWith(mark) {
  return Array.from(Deno.readDirSync("/proc"), ({ name }) => name).filter((name) =>
    /^\d+$/.test(name) &&
    attempt(() => Deno.readTextFileSync(`/proc/${name}/cmdline`))?.includes(mark)
  ).map(Number);
}

/** An argument for `sleep` that no other process has. */
export const uniqueSleep = () => `300.${crypto.getRandomValues(new Uint32Array(1))[0]}`;

/** A long `sleep` that can be told from every other process on this machine. */
export function sleeper() {
  const command = `sleep ${uniqueSleep()}`;
  const alive = () => processes().some((each) => each.command === command);
  return {
    command,
    alive,
    started: () => eventually(`${command} runs`, alive),
    gone: () => eventually(`${command} is gone`, () => !alive()),
  };
}
