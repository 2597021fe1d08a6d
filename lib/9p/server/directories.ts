import type { DirectoryNode, Node, NodeBase } from "../node.ts";

/** The options common to every file and directory builder. */
export interface Declaration extends Omit<NodeBase, "name" | "mode"> {
  /** Pass a function if the node can be renamed. */
  name: string | (() => string);
  mode?: number;
}

/** Builds a node from the common options and the members of its kind. */
export function declare<Rest extends object>(
  { name, mode, id, modified, remove, rename }: Declaration,
  usualMode: number,
  rest: Rest,
): NodeBase & Rest {
  return {
    get name() {
      return typeof name === "string" ? name : name();
    },
    mode: mode ?? usualMode,
    id,
    modified,
    remove,
    rename,
    ...rest,
  };
}

export interface Directory extends Declaration {
  /** A function is called once, when the directory is first entered. */
  children: readonly Node[] | (() => readonly Node[]);
}

/** A directory whose children never change. */
export function directory(spec: Directory): DirectoryNode {
  let made: readonly Node[] | undefined;
  const list = () => made ??= typeof spec.children === "function" ? spec.children() : spec.children;
  return dynamicDirectory({ ...spec, list, lookup: (name) => list().find((n) => n.name === name) });
}

export type DynamicDirectory = Declaration & Pick<DirectoryNode, "list" | "lookup" | "create">;

/** A directory whose children may change. A walk calls `lookup`, and never `list`. */
export function dynamicDirectory(spec: DynamicDirectory): DirectoryNode {
  const { list, lookup, create } = spec;
  const mode = create || spec.remove ? 0o777 : 0o555;
  return declare(spec, mode, { kind: "directory" as const, list, lookup, create });
}
