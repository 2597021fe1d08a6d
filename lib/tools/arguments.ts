import * as z from "zod";
import { attempt } from "../base/errors.ts";

/** Other agents' names for a parameter, by its name here. */
export type Aliases = Readonly<Record<string, readonly string[]>>;

export const PATH_ALIASES = ["file_path", "filePath", "file", "filename"];

/** Text that becomes part of a command line. */
export const lineText = z.string().min(1)
  .refine((text) => !text.includes("\0"), "must not hold a NUL character");

export const pathText = lineText
  .refine((path) => !/^~(\/|$)/.test(path), "~ is not expanded; give a full or a relative path");

/** Keys that only comment on a call. Any other unknown key might have changed what it does. */
const REMARKS = new Set(["description", "explanation", "reason", "justification"]);

type Schema = z.core.JSONSchema.JSONSchema;

export const isRecord = (value: unknown): value is Record<string, unknown> =>
  typeof value === "object" && value !== null && !Array.isArray(value);

function mendObject(given: Record<string, unknown>, schema: Schema, aliases: Aliases): unknown {
  const properties = schema.properties ?? {};
  const mended = new Map<string, unknown>();
  for (const [key, value] of Object.entries(given)) {
    const meant = Object.keys(properties).find((name) => aliases[name]?.includes(key));
    const name = meant && !(meant in given) && !mended.has(meant) ? meant : key;
    const blank = value === "" && !schema.required?.includes(name);
    if (value === null || blank || REMARKS.has(key)) continue;
    mended.set(name, mendArguments(value, properties[name], aliases));
  }
  // The fields of a list's only item, given without the list.
  for (const [name, list] of Object.entries(properties)) {
    if (typeof list !== "object" || list.type !== "array" || mended.has(name)) continue;
    const loose = [...mended].filter(([key]) => !(key in properties));
    for (const [key] of loose) mended.delete(key);
    if (loose.length > 0) mended.set(name, mendArguments(Object.fromEntries(loose), list, aliases));
  }
  return Object.fromEntries(mended);
}

/** Mends the slips that have only one reading, such as "5" for 5, or null for an absent value. */
export function mendArguments(
  given: unknown,
  schema: Schema | Schema["items"],
  aliases: Aliases,
): unknown {
  if (typeof schema !== "object" || Array.isArray(schema) || schema.type === "string") return given;
  const value = typeof given === "string"
    ? attempt((): unknown => JSON.parse(schema.type === "boolean" ? given.toLowerCase() : given)) ??
      given
    : given;
  if (schema.type === "array") {
    return [value].flat().map((item) => mendArguments(item, schema.items, aliases));
  }
  return schema.type === "object" && isRecord(value) ? mendObject(value, schema, aliases) : value;
}
