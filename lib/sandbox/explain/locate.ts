/** The few looks at the host that an explanation needs. */
import { followLinks } from "../../host/files/links.ts";
import { isWithin } from "../../host/files/paths.ts";
import { exists } from "../../host/files/probes.ts";
import { accessTo } from "../grants/rules.ts";
import type { Confinement } from "./explanation.ts";

/** Where `path` leads for a tool. A link that the sandbox lacks is not followed, or given away. */
export function locate({ spec, isolated }: Confinement, path: string): string {
  const sees = (link: string): boolean =>
    !isolated || spec.links.includes(link) || accessTo(spec.rules, link) !== "none";
  return followLinks(path.startsWith("/") ? path : `${spec.workspace}/${path}`, sees).real;
}

/** False only for what is surely absent. A model must not learn what a closed folder holds. */
export function mayExist({ spec }: Confinement, path: string): boolean {
  const closed = spec.limits.filter(({ access }) => access === "none").map((limit) => limit.path);
  const secret = ["/home", "/root", "/run/user", ...closed].some((tree) => isWithin(path, tree));
  // A link elsewhere could lead into such a folder.
  const { links } = followLinks(path, (link) => !closed.some((tree) => isWithin(link, tree)));
  return secret || links.length > 0 || exists(path);
}
