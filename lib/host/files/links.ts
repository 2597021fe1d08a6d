import { dirname, isAbsolute, join } from "node:path";
import { attempt } from "../../base/errors.ts";
import { lstat } from "./stat.ts";

const MAX_LINKS = 40;

export interface Followed {
  /** The resolved path. Any part that does not exist is kept as written. */
  readonly real: string;
  /** The real location of each link on the way: whoever can replace one can redirect the path. */
  readonly links: readonly string[];
}

/** Resolves the symlinks in `path`. A link that `follows` rejects is treated as a plain name. */
export function followLinks(path: string, follows?: (link: string) => boolean): Followed {
  if (attempt(() => Deno.realPathSync(path)) === path) return { real: path, links: [] };
  const links: string[] = [];
  const pending = path.split("/");
  let real = "/";
  for (let name = pending.shift(); name !== undefined; name = pending.shift()) {
    const next = name === ".." ? dirname(real) : join(real, name);
    const isLink = links.length < MAX_LINKS && lstat(next)?.type === "link";
    const target = isLink ? attempt(() => Deno.readLinkSync(next)) : undefined;
    if (target === undefined || follows?.(next) === false) {
      real = next;
      continue;
    }
    links.push(next);
    pending.unshift(...target.split("/"));
    if (isAbsolute(target)) real = "/";
  }
  return { real, links };
}

export type Follow = (path: string) => Followed;

/** A caching resolver for one decision, so that a path is checked and used with the same result. */
export function followingOnce(): Follow {
  const known = new Map<string, Followed>([["", { real: "/", links: [] }]]);
  const follow: Follow = (path) => {
    const followed = known.get(path) ?? fromParent(path);
    known.set(path, followed);
    return followed;
  };
  // Resolves through the parent's cached result, since most paths share their folders.
  function fromParent(path: string): Followed {
    const cut = path.lastIndexOf("/");
    const parent = follow(path.slice(0, Math.max(cut, 0)));
    const next = join(parent.real, path.slice(cut + 1));
    if (lstat(next)?.type !== "link") return { real: next, links: parent.links };
    const { real, links } = followLinks(next);
    return { real, links: [...parent.links, ...links] };
  }
  return follow;
}
