/** Types and error messages from zod schemas. Importing this file does not load zod. */
import type { z } from "zod";

type DeepReadonly<T> = T extends object ? { readonly [Key in keyof T]: DeepReadonly<T[Key]> } : T;

/** The type of the values that a schema accepts, once parsed. */
export type Parsed<Schema> = DeepReadonly<z.output<Schema>>;

/** One bad field of a value. */
export interface Fault {
  readonly path: readonly PropertyKey[];
  readonly message: string;
}

/** Enough to fix a file in one pass, and few enough to read. */
const MAX_FAULTS = 10;

/** Lists the keys that the object at `path` takes, for the message on an unknown key. */
type KnownKeys = (path: Fault["path"]) => readonly string[];

function issueFaults(issue: z.core.$ZodIssue, above: Fault["path"], known?: KnownKeys): Fault[] {
  const path = [...above, ...issue.path];
  const inner = (issues: z.core.$ZodIssue[]): Fault[] =>
    issues.flatMap((each) => issueFaults(each, path, known));
  if (issue.code === "unrecognized_keys" && known) {
    const message = `unknown key; the keys here are ${known(path).join(", ")}`;
    return issue.keys.map((key) => ({ path: [...path, key], message }));
  }
  if (issue.code === "invalid_key") return inner(issue.issues);
  if (issue.code === "invalid_union") {
    // Report the alternative that matched deepest, which is the one that the author meant.
    const deep = inner(issue.errors.flat()).filter((fault) => fault.path.length > path.length);
    if (deep.length > 0) return deep;
  }
  return [{ path, message: issue.message }];
}

export function faultsOf(error: z.core.$ZodError, known?: KnownKeys): Fault[] {
  return error.issues.flatMap((issue) => issueFaults(issue, [], known)).slice(0, MAX_FAULTS);
}

export function describeFault({ path, message }: Fault): string {
  return path.length > 0 ? `${path.join(".")}: ${message}` : message;
}

/** Each bad field with its reason, on one line. */
export function describeFaults(error: z.core.$ZodError): string {
  return faultsOf(error).map(describeFault).join("; ");
}

/** Returns `value` parsed, or throws an error that names each bad field of `what`. */
export function parseOrThrow<T>(schema: z.ZodType<T>, value: unknown, what: string): T {
  const parsed = schema.safeParse(value);
  if (parsed.success) return parsed.data;
  throw new Error(`${what} is not valid: ${describeFaults(parsed.error)}`);
}
