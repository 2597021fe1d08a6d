/** Who may use the mount. A sandbox runs as the same user, so the kernel's own check lets it in. */
import { attempt } from "../base/errors.ts";

function traitsOf(pid: number | "self") {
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
 * Every sandbox has a PID namespace of its own, or a seccomp filter under no_new_privs, and can shed
 * neither. So whoever is more confined than this process in either way is refused, as is a caller
 * that cannot be examined. So is `server`, which would wait for its own answer, and a
 * child that still has its name: it waits for that one to change directory and start its program.
 */
export function unconfinedCallers(server: number | undefined): (pid: number) => boolean {
  const own = traitsOf("self");
  const serverName = server && attempt(() => traitsOf(server).name);
  return (pid) => {
    const caller = attempt(() => traitsOf(pid));
    if (!caller || (caller.parent === server && caller.name === serverName)) return false;
    return caller.process !== server && caller.process !== own.process &&
      caller.pidDepth <= own.pidDepth && caller.ownFilters <= own.ownFilters;
  };
}
