import { createHash } from "node:crypto";
import { isRecord } from "../../../lib/tools/arguments.ts";

type Schema = Record<string, unknown>;

const MAX_NAME_LENGTH = 64;
/** Inlining `$ref`s can expand a small schema exponentially. */
const MAX_NODES = 2000;
const COMBINERS = ["allOf", "anyOf", "oneOf"];
const SCHEMA_VALUED = ["items", "prefixItems", "additionalProperties", "not", ...COMBINERS];
const PLAIN_VALUED = [
  "type",
  "description",
  "enum",
  "const",
  "default",
  "required",
  "format",
  "pattern",
  "minimum",
  "maximum",
  "minLength",
  "maxLength",
  "minItems",
  "maxItems",
];

/** Fits `name` to every provider's rules. A changed name gets a hash suffix, to stay unique. */
export function portableName(name: string): string {
  if (/^[\w-]+$/.test(name) && name.length <= MAX_NAME_LENGTH) return name;
  const digest = createHash("sha256").update(name).digest("hex").slice(0, 8);
  return `${name.replace(/[^\w-]/g, "_").slice(0, MAX_NAME_LENGTH - 9)}_${digest}`;
}

/** Server names cannot contain `__`, so each server's prefix is unique. */
export const toolPrefix = (server: string): string => `mcp__${server}__`;

const pointedAt = (root: Schema, reference: string): unknown =>
  reference.split("/").slice(1).reduce<unknown>(
    (node, step) =>
      isRecord(node) ? node[step.replaceAll("~1", "/").replaceAll("~0", "~")] : undefined,
    root,
  );

/** Inlines `$ref`s and keeps only common keywords. A cyclic reference becomes "any value". */
function simplified(root: Schema): Schema {
  let nodes = 0;
  const visit = (node: unknown, open: readonly string[]): Schema => {
    if (++nodes > MAX_NODES) throw new Error("its schema is too large");
    if (!isRecord(node)) return {};
    const { $ref, ...own } = node;
    const follows = typeof $ref === "string" && $ref.startsWith("#/") && !open.includes($ref);
    const schema = follows ? visit(pointedAt(root, $ref), [...open, $ref]) : {};
    const child = (each: unknown) => visit(each, open);
    for (const [key, value] of Object.entries(own)) {
      if (key === "required" && !Array.isArray(value)) continue;
      if (PLAIN_VALUED.includes(key) || (key === "additionalProperties" && value === false)) {
        schema[key] = value;
      } else if (SCHEMA_VALUED.includes(key)) {
        schema[key] = Array.isArray(value) ? value.map(child) : child(value);
      } else if (key === "properties" && isRecord(value)) {
        schema[key] = Object.fromEntries(
          Object.entries(value).map(([name, each]) => [name, child(each)]),
        );
      }
    }
    if (Array.isArray(schema.items)) schema.items = { anyOf: schema.items };
    if ([schema.type].flat().includes("array")) schema.items ??= {};
    return schema;
  };
  return visit(root, []);
}

/**
 * Flattens a tool's input schema to one object, since providers refuse top-level alternatives.
 * It may be looser than the server's, which still validates. `keys` maps to the server's names.
 */
export function portableSchema(input: Schema): { parameters: Schema; keys: Map<string, string> } {
  const top = simplified(input);
  const parts = (keywords: string[]) =>
    [...keywords.flatMap((key) => top[key]), top].filter(isRecord);
  const properties = parts(COMBINERS)
    .flatMap((part) => isRecord(part.properties) ? Object.entries(part.properties) : []);
  const byName = Map.groupBy(properties, ([name]) => name);
  const required = [...byName.keys()]
    .filter((name) => parts(["allOf"]).some((part) => [part.required].flat().includes(name)));
  return {
    parameters: {
      type: "object",
      properties: Object.fromEntries([...byName].map(([name, forms]) => [
        portableName(name),
        forms.length === 1 ? forms[0]?.[1] : { anyOf: forms.map(([, form]) => form) },
      ])),
      ...(required.length > 0 && { required: required.map(portableName) }),
    },
    keys: new Map([...byName.keys()].map((name) => [portableName(name), name])),
  };
}
