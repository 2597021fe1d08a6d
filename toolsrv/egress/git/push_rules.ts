/** Reads a push, decides on each of its refs, and words the rejection. Pure. */
import { toText } from "../../../lib/base/bytes.ts";
import { byteString, fromLatin1 } from "../../../lib/base/replacer.ts";
import { shellQuote } from "../../../lib/base/shell_quote.ts";
import { REF_PATTERN } from "../../../lib/policy/git_grants.ts";
import { fitsPattern } from "../secrets/secret_rules.ts";
import { ProxyError } from "../wire/proxy_types.ts";
import { inSideBand, section } from "./packets.ts";

const COMMAND =
  /^([\da-f]{40}|[\da-f]{64}) ([\da-f]{40}|[\da-f]{64}) ([^\0\n]+)(?:\0([^\0\n]*))?\n?$/;
const BRANCHES = "refs/heads/";

export interface Update {
  readonly ref: string;
  readonly creates: boolean;
  readonly deletes: boolean;
}

export interface Push {
  readonly updates: readonly Update[];
  readonly capabilities: readonly string[];
}

export interface PushTerms {
  readonly remote: string;
  /** Undefined when the remote may only be fetched from. */
  readonly patterns: readonly string[] | undefined;
  /** The refs that the server has, in lower case, which is all that some servers tell apart. */
  readonly existing: ReadonlySet<string>;
  /** The refs that this session created there. */
  readonly made: ReadonlySet<string>;
}

export interface Objection {
  readonly reason: string;
  /** The grant that would lift it, if any would. */
  readonly grant?: string;
}

const decoded = (text: string): string => toText(fromLatin1(text));

export const refsIn = (advertisement: readonly string[]): Set<string> =>
  new Set(
    advertisement.map((line) => decoded(/^\w+ ([^\0\n]*)/.exec(line)?.[1] ?? "").toLowerCase()),
  );

export function parsePush(lines: readonly string[]): Push {
  const commands = lines.filter((line) => !/^shallow [\da-f]+\n?$/.test(line)).map((line) => {
    const command = COMMAND.exec(line);
    if (command) return command;
    throw new ProxyError(
      403,
      "the sandbox refused a push that is signed or malformed; push without --signed",
    );
  });
  return {
    updates: commands.map(([, before, after, ref]) => (
      { ref: decoded(ref!), creates: /^0+$/.test(before!), deletes: /^0+$/.test(after!) }
    )),
    capabilities: commands.flatMap(([, , , , words]) => words?.split(" ") ?? []),
  };
}

export function objectionTo(
  { ref, creates, deletes }: Update,
  push: Push,
  terms: PushTerms,
): Objection | undefined {
  const { remote, patterns, existing, made } = terms;
  if (deletes) return { reason: "the sandbox never lets a tool delete a ref" };
  // GitLab's options can merge a branch into the default one.
  if (push.capabilities.includes("push-options")) {
    return { reason: "the sandbox passes on no push options" };
  }
  if (!ref.startsWith("refs/") || !REF_PATTERN.test(ref) || /\.\.|\/[/.]|[*\ufffd]/.test(ref)) {
    return { reason: "that is not a ref's name" };
  }
  const isBranch = ref.startsWith(BRANCHES);
  const isOwn = isBranch && (made.has(ref) || (creates && !existing.has(ref.toLowerCase())));
  const fits = (pattern: string): boolean =>
    fitsPattern(pattern.startsWith("refs/") ? pattern : BRANCHES + pattern, ref);
  if (patterns && (isOwn || patterns.some(fits))) return undefined;
  const grant = isOwn ? remote : `${remote}:${ref.replace(/^refs\/heads\/(?!refs\/)/, "")}`;
  const cause = patterns
    ? "the sandbox allows only new branches and this session's own"
    : "the sandbox allows only fetching";
  return { reason: `${cause}; --push ${shellQuote(grant)} permits this`, grant };
}

/** What a server would answer if it rejected the whole push. */
export function rejection(
  { updates, capabilities }: Push,
  objections: ReadonlyMap<string, Objection>,
): string {
  const lines = updates.map(({ ref }) =>
    byteString(
      `ng ${ref} ${objections.get(ref)?.reason ?? "another ref of this push was refused"}\n`,
    )
  );
  const report = section(["unpack ok\n", ...lines]);
  return capabilities.includes("side-band-64k") ? inSideBand(report) : report;
}
