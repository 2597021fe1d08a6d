import { type Document, isMap, isNode, isScalar, LineCounter, parseDocument, visit } from "yaml";
import { messageOf, UserError } from "../base/errors.ts";
import { describeFault, type Fault, faultsOf } from "../base/schemas.ts";
import { TOO_DEEP } from "../host/files/user_file.ts";
import type { Policy } from "./policy.ts";
import { policySchema } from "./schema.ts";
import { tooDeepAt } from "./yaml_depth.ts";

const LIST_KEYS = ["read", "write", "protect", "hide", "drives", "accept"];

const KEYS: Record<string, string[]> = {
  network: ["allow"],
  ports: ["publish", "reach"],
  env: ["pass", "set"],
  limits: ["memory", "tasks", "cpu", "disk"],
  git: ["fetch", "push"],
  secrets: ["hosts", "methods", "paths"],
  drives: ["source", "target", "mode"],
};

const knownKeys = ([section]: Fault["path"]): string[] =>
  KEYS[String(section)] ?? Object.keys(policySchema.shape);

/** The source offset of the key or item at `path`, or else of its nearest ancestor. */
function offsetOf(document: Document, path: Fault["path"]): number {
  if (path.length === 0) return 0;
  const parent = document.getIn(path.slice(0, -1), true);
  const node = isMap(parent)
    ? parent.items.find(({ key }) => isScalar(key) && String(key.value) === path.at(-1))?.key
    : document.getIn(path, true);
  return (isNode(node) ? node.range?.[0] : undefined) ?? offsetOf(document, path.slice(0, -1));
}

/** Checks a policy written as YAML or JSON. An error names `file`, the line and the key. */
export function parsePolicy(source: string, file: string): Policy {
  const lineCounter = new LineCounter();
  const at = (offset: number): string => `${file}:${lineCounter.linePos(offset).line}`;
  const text = source.replace(/\r\n?/g, "\n");
  const deepLine = tooDeepAt(text);
  if (deepLine) throw new UserError(`${file}:${deepLine}: ${TOO_DEEP}`);
  const document = parseDocument(text, { lineCounter, prettyErrors: false, schema: "core" });

  const strangeSpace = /[^\S \t\n]|\u200b/.exec(text.replace(/#.*/g, (c) => " ".repeat(c.length)));
  if (strangeSpace) {
    const code = strangeSpace[0].charCodeAt(0).toString(16).toUpperCase().padStart(4, "0");
    throw new UserError(`${at(strangeSpace.index)}: U+${code} is not a plain space; retype it`);
  }
  // A failed save can leave an empty file, which must not be taken for the default policy.
  if (text.trim() === "") throw new UserError(`${file} is empty; for the default policy, write {}`);
  const [broken] = [...document.errors, ...document.warnings];
  if (broken) {
    const foreign = /^\s*(```|\/\/)/.exec(text.slice(broken.pos[0]))?.[1];
    const message = foreign
      ? `${foreign} is not YAML or JSON; remove that line, or begin a comment with #`
      : broken.code === "MULTIPLE_DOCS"
      ? "a policy is one document; remove the --- line"
      : broken.code === "BAD_ALIAS" || text[broken.pos[0]] === "*"
      ? 'quote a name that begins with *, as "*.example.org"'
      : broken.message;
    throw new UserError(`${at(broken.pos[0])}: ${message}`);
  }

  visit(document, {
    Alias(_, node) {
      if (node.resolve(document)) return;
      const where = at(node.range?.[0] ?? 0);
      throw new UserError(`${where}: quote a name that begins with *, as "*${node.source}"`);
    },
    Scalar(_, node) {
      // Curly quotes would become part of a path, which would then hide or protect nothing.
      if (node.type !== "PLAIN" || !/^[“”‘’]/.test(node.source ?? "")) return;
      throw new UserError(`${at(node.range?.[0] ?? 0)}: curly quotes do not quote; use " or '`);
    },
    Pair(_, { key, value }, ancestors) {
      // A list whose items are all commented out is treated as absent.
      const blank = isScalar(value) && value.value === null && value.source === "";
      const isList = ancestors.length === 2 && LIST_KEYS.includes(String(key));
      return blank && isList ? visit.REMOVE : undefined;
    },
  });

  let written: unknown;
  try {
    written = document.toJS({ maxAliasCount: 100 });
  } catch (error) {
    throw new UserError(`${file}: ${messageOf(error)}`);
  }
  const checked = policySchema.safeParse(written ?? {});
  if (checked.success) return checked.data;
  const lines = faultsOf(checked.error, knownKeys)
    .map((fault) => `${at(offsetOf(document, fault.path))}: ${describeFault(fault)}`);
  throw new UserError(lines.join("\n"));
}
