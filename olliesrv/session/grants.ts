/** Widens a session's sandbox, on the user's word. */
import { exists } from "../../lib/host/files/probes.ts";
import { join } from "node:path";
import { configFolder } from "../../lib/host/files/paths.ts";
import { checkPath } from "../../lib/policy/flags.ts";
import type { Grant, SandboxRequest } from "../../lib/policy/policy.ts";
import type { GrantCheck } from "../../lib/protocol/reports.ts";
import type { JournalRecord } from "./journal/records.ts";
import type { Session } from "./session.ts";

const recordOf = ({ kind, target }: Grant): JournalRecord =>
  kind === "host" ? { type: "allow", host: target } : { type: "grant", access: kind, path: target };

/** Throws if the path cannot be granted at all. */
export async function checkPathGrant(
  session: Session,
  access: "read" | "write",
  named: string,
  signal?: AbortSignal,
): Promise<GrantCheck> {
  await checkPath(access, named);
  await session.tools.settle(signal);
  const check = await session.tools.sandbox.checkGrant({ access, path: named }, signal);
  // A link may lead to a name that a policy cannot hold.
  await checkPath(access, check.target);
  return check;
}

/** A path must have passed `checkPathGrant`. */
export async function applyGrant(session: Session, grant: Grant): Promise<void> {
  const { tools } = session;
  if (grant.kind === "host") {
    // Try a live sandbox first: a journaled entry that its tier refuses would fail every turn.
    await tools.describe();
    await tools.sandbox.allow(grant.target);
  }
  const stored = session.append(recordOf(grant));
  tools.followRequest();
  await stored;
  session.questions.granted(grant);
}

/** The records that give a new session what the user has granted its workspace for good. */
export async function keptGrantRecords(request: SandboxRequest): Promise<JournalRecord[]> {
  if (!exists(join(configFolder(), "grants.yaml"))) return [];
  const { keptGrants } = await import("../../lib/policy/kept_grants.ts");
  // A policy that says `off` was chosen for this session, and so outranks an earlier answer.
  return keptGrants(request).filter(({ kind }) =>
    kind !== "host" || request.policy.network !== "off"
  )
    .map((grant) => ({ ...recordOf(grant), kept: true }));
}
