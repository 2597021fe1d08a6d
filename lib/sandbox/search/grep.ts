import { toText } from "../../base/bytes.ts";
import { excerptOf } from "./excerpt.ts";
import { LinePattern } from "./line_pattern.ts";
import { type Report, shownPath } from "./report.ts";
import { blocksOf } from "./text_blocks.ts";
import { cannotSearch, prefixOf, type Visitor, walk } from "./walk.ts";

/** As for git, a file is binary if it has a zero byte this early. */
const SNIFF_BYTES = 8000;

const latin1 = new TextDecoder("latin1");

function countLines(text: string): number {
  let count = 0;
  for (let at = text.indexOf("\n"); at >= 0; at = text.indexOf("\n", at + 1)) count++;
  return count;
}

function isUtf8(bytes: Uint8Array): boolean {
  try {
    new TextDecoder("utf-8", { fatal: true }).decode(bytes);
    return true;
  } catch {
    return false;
  }
}

/** Each matching line of a block as `NUMBER:TEXT`. Lines are shown as `read` shows them. */
function matchesIn(
  block: Uint8Array,
  text: string,
  before: number,
  pattern: LinePattern,
): string[] {
  // Stray bytes are also read as Latin-1, so that `Größe` is found in a file of that encoding.
  const other = text.includes("\ufffd") && !isUtf8(block) ? latin1.decode(block) : undefined;
  if (!pattern.mayMatch(text) && !(other && pattern.mayMatch(other))) return [];
  const lines = text.split("\n");
  if (text.endsWith("\n")) lines.pop();
  const otherLines = other?.split("\n");
  const matches: string[] = [];
  for (const [index, line] of lines.entries()) {
    let at = pattern.find(line);
    if (at < 0 && otherLines && line.includes("\ufffd")) at = pattern.find(otherLines[index]!);
    if (at >= 0) matches.push(`${before + index + 1}:${excerptOf(line, at)}`);
  }
  return matches;
}

/** Prints each matching line below `path`. A file that `path` names is searched whatever it is. */
export function grep(source: string, path: string, report: Report): void {
  const pattern = new LinePattern(source);

  function searchFile(file: string, named: boolean): void {
    const isBinary = (start: Uint8Array): boolean => {
      const skips = !named && start.subarray(0, SNIFF_BYTES).includes(0);
      if (skips) report.skip("binary", file);
      return skips;
    };
    let [before, previous] = [0, ""];
    for (const block of blocksOf(file, isBinary)) {
      before += countLines(previous);
      previous = toText(block);
      const matches = matchesIn(block, previous, before, pattern);
      report.print(matches.map((match) => `${shownPath(file)}:${match}`));
    }
  }

  const visitor: Visitor = ({ name, path, type, isLink, isIgnored }) => {
    if (name === ".git" || type === "other") return;
    if (isIgnored || isLink) return void report.skip(isIgnored ? "ignored" : "link", path);
    if (type === "folder") return { visitor, named: false };
    try {
      searchFile(path, false);
    } catch {
      report.skip("unreadable", path);
    }
  };

  try {
    const { isFile, isDirectory } = Deno.statSync(path);
    if (isFile) return searchFile(prefixOf(path).slice(0, -1), true);
    if (!isDirectory) throw new Error("Not a regular file");
  } catch (error) {
    throw cannotSearch(path, error);
  }
  walk(prefixOf(path), visitor, report);
}
