import { createHash } from "node:crypto";
import { isRecord } from "../../../lib/tools/arguments.ts";

type Schema = Record<string, unknown>;

const LONGEST_NAME = 64;
/** References that are written out can multiply a small schema without end. */
const MOST_NODES = 2000;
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

/** `name` in the letters and length that every provider takes. A digest keeps changed ones apart. */
export function portableName(name: string): string {
  if (/^[\w-]+$/.test(name) && name.length <= LONGEST_NAME) return name;
  const digest = createHash("sha256").update(name).digest("hex").slice(0, 8);
  return `${name.replace(/[^\w-]/g, "_").slice(0, LONGEST_NAME - 9)}_${digest}`;
}

/** No server's name holds `__`, so no two share a prefix. */
export const toolPrefix = (server: string): string => `mcp__${server}__`;

const pointedAt = (root: Schema, reference: string): unknown =>
  reference.split("/").slice(1).reduce<unknown>(
    (node, step) =>
      isRecord(node) ? node[step.replaceAll("~1", "/").replaceAll("~0", "~")] : undefined,
    root,
  );

/** `root` in common keywords only, with references written out. A cycle ends in "any value". */
function simplified(root: Schema): Schema {
  let nodes = 0;
  const visit = (node: unknown, open: readonly string[]): Schema => {
    if (++nodes > MOST_NODES) throw new Error("its schema is too large");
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
 * A tool's input as a plain object's schema, since providers refuse alternatives at the top. It may
 * allow more than the server's own, which has the last word. `keys` gives the server's spellings.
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
