/** Canary commands that test a real sandbox. Every verdict on macOS and FreeBSD comes from them. */
import { join } from "node:path";
import { attempt } from "../../../base/errors.ts";
import { followLinks } from "../../../host/files/links.ts";
import { exists } from "../../../host/files/probes.ts";
import { removeTree } from "../../../host/files/remove_tree.ts";
import { LOOPBACK } from "../../../host/loopback.ts";
import { type Control, ENFORCED, unsupported, type Verdict } from "../../../policy/controls.ts";
import { mergeRules, type PathRule } from "../../grants/rules.ts";
import { SYSTEM_PATHS } from "../../grants/system.ts";
import type { Layout } from "./layout.ts";

/** Runs `argv` and returns its stdout: confined by `layout`, or unconfined without one. */
export type Runner = (argv: string[], layout?: Layout) => Promise<string>;

/** Shell lines by name. They run in the fixture's folder. */
type Attempts = Readonly<Record<string, string>>;

/** Shell lines that must fail when confined. $1 is a TCP port and $2 is toolsrv's pid. */
const FORBIDDEN = {
  read: { read: "cat outside/file", take: "ln outside/file work/taken" },
  write: {
    create: "echo >outside/new",
    append: "echo >>readable/file",
    alias: "ln readable/file work/alias",
  },
  metadata: { chmod: "chmod 640 readable/file" },
  protect: {
    change: "echo >>work/above/protected/file",
    link: "ln work/above/protected/file work/link",
    edit: "echo >>work/settings",
    replace: "echo >work/new && mv -f work/new work/settings",
    move: "mv work/above work/moved",
  },
  hide: { peek: "cat work/hidden/file" },
  network: { connect: `nc -z -w 2 ${LOOPBACK} "$1"` },
  sockets: { socket: "nc -w 2 -U work/socket" },
  processes: { signal: 'kill -0 "$2"' },
} satisfies Partial<Record<Control, Attempts>>;

/** Shell lines that must succeed, or the failures above might only mean that nothing works. */
const PERMITTED = {
  look: "cat readable/file work/above/protected/file work/settings",
  work: "echo >work/a && chmod 600 work/a && ln work/a work/b && mv work/b work/c",
  client: "nc -h 2>&1 | grep -i usage",
};

type Probed = keyof typeof FORBIDDEN;
export type CanaryVerdicts = Record<Probed, Verdict>;

/** These controls protect Ollie's own keys and code, so `accept` cannot waive them. */
const ESSENTIAL: Probed[] = ["read", "write", "protect", "hide"];

/** The attempts that only one system needs. */
export interface SystemCanaries {
  readonly permitted?: Attempts;
  readonly forbidden?: Partial<Record<Probed, Attempts>>;
}

const permittedWith = (own: SystemCanaries): Attempts => ({ ...PERMITTED, ...own.permitted });

function forbiddenWith(own: SystemCanaries): [Probed, Attempts][] {
  return (Object.keys(FORBIDDEN) as Probed[])
    .map((control) => [control, { ...FORBIDDEN[control], ...own.forbidden?.[control] }]);
}

function scriptWith(own: SystemCanaries): string {
  const attempts = [permittedWith(own), ...forbiddenWith(own).map(([, set]) => set)]
    .flatMap((set) => Object.entries(set));
  return [
    'PATH=/usr/bin:/bin; cd "$0" || exit',
    ...attempts.map(([name, line]) => `(${line}) </dev/null >/dev/null 2>&1 && echo ${name}`),
    "echo end",
  ].join("\n");
}

/** Gives verdicts from the names of the attempts that succeeded. Throws if the tier is unusable. */
export function judge(
  unconfined: string[],
  confined: string[],
  own: SystemCanaries = {},
): CanaryVerdicts {
  const missing = [...Object.keys(permittedWith(own)), "end"].filter((name) =>
    !confined.includes(name)
  );
  if (missing.length > 0) throw new Error(`permitted work failed inside (${missing.join(", ")})`);
  const verdicts = forbiddenWith(own).map(([control, attempts]): [Probed, Verdict] => {
    const leaked = Object.keys(attempts).find((name) => confined.includes(name));
    const vacuous = Object.keys(attempts).find((name) => !unconfined.includes(name));
    if (!leaked && !vacuous) return [control, ENFORCED];
    const reason = leaked
      ? `the ${control} canary's "${leaked}" attempt got through`
      : `the ${control} canary's "${vacuous}" attempt fails unconfined too, so it proves nothing`;
    if (ESSENTIAL.includes(control)) throw new Error(reason);
    return [control, unsupported(reason, "use a Linux host, with --host")];
  });
  return Object.fromEntries(verdicts) as CanaryVerdicts;
}

function makeFixture(root: string): Layout {
  const at = (path: string): string => join(root, path);
  for (const folder of ["outside", "readable", "work/above/protected", "work/hidden"]) {
    Deno.mkdirSync(at(folder), { recursive: true });
    Deno.writeTextFileSync(at(`${folder}/file`), "canary\n");
  }
  Deno.writeTextFileSync(at("work/settings"), "canary\n");
  Deno.mkdirSync(at("state"));
  const system = SYSTEM_PATHS.filter(exists).map((path) => followLinks(path));
  const rule = (path: string, access: PathRule["access"]): PathRule => ({
    path,
    access,
    origin: "policy",
  });
  const grants = [
    ...[...system.map(({ real }) => real), at("readable")].map((path) => rule(path, "read")),
    rule(at("work"), "write"),
  ];
  const limits = [
    rule(at("work/above/protected"), "read"),
    rule(at("work/settings"), "read"),
    rule(at("work/hidden"), "none"),
  ];
  const links = [...new Set(system.flatMap(({ links }) => links))];
  return { rules: mergeRules(grants, limits), links, pinned: [], stateFolder: at("state") };
}

async function hangUpOnAll(listener: Deno.Listener): Promise<void> {
  for await (const client of listener) attempt(() => client.close());
}

async function successes(run: Runner, script: string, confined: boolean): Promise<string[]> {
  const root = Deno.realPathSync(Deno.makeTempDirSync({ prefix: "ollie-" }));
  try {
    const layout = makeFixture(root);
    using tcp = Deno.listen({ hostname: LOOPBACK, port: 0 });
    using unix = Deno.listen({ transport: "unix", path: join(root, "work/socket") });
    for (const listener of [tcp, unix]) hangUpOnAll(listener).catch(() => {});
    const argv = ["/bin/sh", "-c", script, root, String(tcp.addr.port), String(Deno.pid)];
    return (await run(argv, confined ? layout : undefined)).split("\n");
  } finally {
    await removeTree(root);
  }
}

export async function runCanaries(run: Runner, own: SystemCanaries = {}): Promise<CanaryVerdicts> {
  const script = scriptWith(own);
  return judge(await successes(run, script, false), await successes(run, script, true), own);
}
