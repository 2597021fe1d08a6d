/** Gathers the host's facts for `planNamespaces`, and creates the folder that the plan names. */
import { homedir } from "node:os";
import { attempt } from "../../../base/errors.ts";
import { canonicalPath } from "../../../host/files/paths.ts";
import { entriesOf, smallText } from "../../../host/files/probes.ts";
import { lstat } from "../../../host/files/stat.ts";
import type { SandboxSpec } from "../../grants/spec.ts";
import type { RootPlan } from "./helper_plan.ts";
import { planNamespaces } from "./namespace_plan.ts";
import type { TierPlan } from "./tier_plan.ts";

const LARGEST_DEFAULT_SCRATCH = 4 * 1024 ** 3;

/** Killing tools does not free scratch, so by default it gets at most half the memory limit. */
export function fitScratch(root: RootPlan, { policy }: SandboxSpec): RootPlan {
  const { disk, memory = Infinity } = policy.limits ?? {};
  if (disk !== undefined) return root;
  return { ...root, scratchBytes: Math.min(root.scratchBytes, Math.floor(memory / 2)) };
}

function kind(path: string): "folder" | "file" | "link" | undefined {
  const type = lstat(path)?.type;
  return type === "other" ? "file" : type;
}

function boundSockets(): string[] {
  const paths = smallText("/proc/self/net/unix").matchAll(/^\S+(?: +\S+){6} (\/.*)$/gm);
  return [...new Set(Array.from(paths, ([, path]) => canonicalPath(path!)))]
    .filter((path) => attempt(() => Deno.lstatSync(path))?.isSocket);
}

export function prepareNamespaces(spec: SandboxSpec, abi: number): TierPlan {
  const plan = planNamespaces(spec, {
    abi,
    userHome: canonicalPath(homedir()),
    // Scratch space is a tmpfs, so it uses memory.
    defaultScratchBytes: Math.min(
      LARGEST_DEFAULT_SCRATCH,
      Math.floor(Deno.systemMemoryInfo().total / 4),
    ),
    kind,
    names: (folder) => entriesOf(folder).map(({ name }) => name),
    linkText: Deno.readLinkSync,
    boundSockets,
  });
  Deno.mkdirSync(plan.root!.stage);
  return plan;
}
