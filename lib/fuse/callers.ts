/** Decides who may use the mount. The kernel's check admits sandboxes, which run as this user. */
import { attempt } from "../base/errors.ts";

function readStatus(pid: number | "self") {
  const status = Deno.readTextFileSync(`/proc/${pid}/status`);
  const field = (name: string) => new RegExp(`^${name}:\\t(.*)$`, "m").exec(status)?.[1];
  const filters = Number(field("Seccomp_filters") ?? field("Seccomp") ?? 0);
  return {
    process: Number(field("Tgid")),
    parent: Number(field("PPid")),
    name: field("Name"),
    pidDepth: field("NSpid")?.split("\t").length ?? 1,
    ownFilters: field("NoNewPrivs") === "1" ? filters : 0,
  };
}

/**
 * Every sandbox has its own PID namespace, or a seccomp filter under no_new_privs, and can drop
 * neither. So a caller is refused if it is more confined than this process in either way, or cannot
 * be examined. Also refused, to avoid deadlock: the `server` process, and a child of it that has
 * not yet called exec, since the server blocks while that child changes directory.
 */
export function unconfinedCallers(server: number | undefined): (pid: number) => boolean {
  const own = readStatus("self");
  const serverName = server && attempt(() => readStatus(server).name);
  return (pid) => {
    const caller = attempt(() => readStatus(pid));
    if (!caller || (caller.parent === server && caller.name === serverName)) return false;
    return caller.process !== server && caller.process !== own.process &&
      caller.pidDepth <= own.pidDepth && caller.ownFilters <= own.ownFilters;
  };
}
