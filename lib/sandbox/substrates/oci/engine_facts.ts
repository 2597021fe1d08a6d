/** Asks the engine about itself and about an image, and parses its answers. */
import * as z from "zod";
import { messageOf } from "../../../base/errors.ts";
import { shellQuote } from "../../../base/shell_quote.ts";
import { findHostProgram } from "../../../host/processes/programs.ts";
import { SandboxRefused } from "../../../policy/controls.ts";
import type { Resource } from "../../linux_kernel/limits/decide.ts";
import type { Engine, EngineKind } from "./engine.ts";
import type { Runtime } from "./runtimes.ts";

export interface EngineFacts {
  readonly kind: EngineKind;
  /**
   * How files that tools create come to belong to the user. Tools run with the user's uid ("own"),
   * with that uid mapped by Podman ("keep-id"), or as a root that maps to the user ("mapped-root").
   */
  readonly identity: "own" | "keep-id" | "mapped-root";
  /** The resources that the engine can limit with cgroups. */
  readonly resources: readonly Resource[];
  readonly pauses: boolean;
  /** True when a container's cgroups can be children of toolsrv's, whose limits then apply too. */
  readonly nestsCgroups: boolean;
  readonly defaultRuntime: string;
  /** Docker only: the runtimes that its daemon knows. It can run no other. */
  readonly registered?: readonly string[];
}

const PodmanInfo = z.object({
  host: z.object({
    cgroupManager: z.string(),
    cgroupVersion: z.string(),
    cgroupControllers: z.array(z.string()).nullish(),
    idMappings: z.object({ uidmap: z.array(z.unknown()).nullish() }),
    ociRuntime: z.object({ name: z.string() }),
    security: z.object({ rootless: z.boolean() }),
    serviceIsRemote: z.boolean().optional(),
  }),
});

const DockerInfo = z.object({
  CgroupDriver: z.string(),
  CpuCfsQuota: z.boolean(),
  MemoryLimit: z.boolean(),
  PidsLimit: z.boolean(),
  DefaultRuntime: z.string(),
  Runtimes: z.record(z.string(), z.unknown()),
  SecurityOptions: z.array(z.string()).nullish(),
});

const held = (has: Record<Resource, boolean>): Resource[] =>
  (Object.keys(has) as Resource[]).filter((resource) => has[resource]);

function podmanFacts({ host }: z.infer<typeof PodmanInfo>): EngineFacts {
  if (host.serviceIsRemote) {
    throw new SandboxRefused(
      "this Podman is remote, and cannot mount local files; use a local one",
    );
  }
  const { rootless } = host.security;
  const hasCgroups = !rootless || (host.cgroupVersion === "v2" && host.cgroupManager === "systemd");
  const has = (name: string): boolean => hasCgroups && !!host.cgroupControllers?.includes(name);
  const hasSubordinateIds = (host.idMappings.uidmap?.length ?? 0) > 1;
  return {
    kind: "podman",
    identity: !rootless ? "own" : hasSubordinateIds ? "keep-id" : "mapped-root",
    resources: held({ memory: has("memory"), tasks: has("pids"), cpu: has("cpu") }),
    pauses: hasCgroups,
    nestsCgroups: !rootless && host.cgroupVersion === "v1" && host.cgroupManager === "cgroupfs",
    defaultRuntime: host.ociRuntime.name,
  };
}

function dockerFacts(info: z.infer<typeof DockerInfo>): EngineFacts {
  return {
    kind: "docker",
    identity: info.SecurityOptions?.includes("name=rootless") ? "mapped-root" : "own",
    resources: held({ memory: info.MemoryLimit, tasks: info.PidsLimit, cpu: info.CpuCfsQuota }),
    pauses: info.CgroupDriver !== "none",
    nestsCgroups: false,
    defaultRuntime: info.DefaultRuntime,
    registered: Object.keys(info.Runtimes),
  };
}

export async function askFacts(engine: Engine): Promise<EngineFacts> {
  const info: unknown = JSON.parse(await engine.ask("info", "--format", "{{json .}}"));
  // The answer's shape tells the engines apart, since a program named `docker` may be Podman.
  const podman = PodmanInfo.safeParse(info);
  if (podman.success) return podmanFacts(podman.data);
  const docker = DockerInfo.safeParse(info);
  if (docker.success) return dockerFacts(docker.data);
  throw new SandboxRefused(`${engine.path} answers as neither Podman 4 nor Docker; upgrade it`);
}

/** The value of `--runtime` for a runtime, or undefined when that is not installed. */
export function locateRuntime(
  { names }: Runtime,
  { registered }: EngineFacts,
  writable: readonly string[] = [],
): string | undefined {
  if (registered) return names.find((name) => registered.includes(name));
  return names.map((name) => findHostProgram(name, writable)).find(Boolean);
}

export interface ContainerImage {
  readonly name: string;
  readonly id: string;
  readonly env: Readonly<Record<string, string>>;
}

const ImageInfo = z.tuple([z.object({
  Id: z.string().regex(/^(sha256:)?[0-9a-f]{64}$/),
  Config: z.object({ Env: z.array(z.string()).nullish() }).nullish(),
})]);

/** Looks up a local image. A missing one is refused and never pulled: the user starts downloads. */
export async function findImage(engine: Engine, name: string): Promise<ContainerImage> {
  if (!/^\w[\w.:/@+-]*$/.test(name)) {
    throw new SandboxRefused(
      `${JSON.stringify(name)} is not an image's name; write one as registry.example.org/debian:12`,
    );
  }
  const text = await engine.ask("image", "inspect", name).catch((error) => {
    if (!/not known|no such image/i.test(messageOf(error))) throw error;
    const pull = [...engine.line, "pull", name]
      .map((word) => /^[\w.:/@=+-]+$/.test(word) ? word : shellQuote(word));
    throw new SandboxRefused(`the image ${name} is not on this host; run: ${pull.join(" ")}`);
  });
  const [{ Id, Config }] = ImageInfo.parse(JSON.parse(text));
  const pairs = (Config?.Env ?? []).map((entry) => /^([^=]+)=(.*)$/s.exec(entry)?.slice(1));
  return { name, id: Id, env: Object.fromEntries(pairs.filter((pair) => pair !== undefined)) };
}
