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

/** Shell lines that must fail when confined. $1 is a TCP port and $2 is toolsrv's pid. */
const FORBIDDEN = {
  read: { read: "cat outside/file" },
  write: { create: "echo >outside/new", append: "echo >>readable/file" },
  metadata: { chmod: "chmod 640 readable/file" },
  protect: {
    change: "echo >>work/above/protected/file",
    link: "ln work/above/protected/file work/link",
    move: "mv work/above work/moved",
  },
  hide: { peek: "cat work/hidden/file" },
  network: { connect: `nc -z -w 2 ${LOOPBACK} "$1"` },
  sockets: { socket: "nc -w 2 -U work/socket" },
  processes: { signal: 'kill -0 "$2"' },
} satisfies Partial<Record<Control, Record<string, string>>>;

/** Shell lines that must succeed, or the failures above might only mean that nothing works. */
const PERMITTED = {
  look: "cat readable/file work/above/protected/file",
  work: "echo >work/a && chmod 600 work/a && ln work/a work/b && mv work/b work/c",
  client: "nc -h 2>&1 | grep -i usage",
};

type Probed = keyof typeof FORBIDDEN;
export type CanaryVerdicts = Record<Probed, Verdict>;

/** These controls protect Ollie's own keys and code, so `accept` cannot waive them. */
const ESSENTIAL: Probed[] = ["read", "write", "protect", "hide"];

const ATTEMPTS = [PERMITTED, ...Object.values(FORBIDDEN)].flatMap((set) => Object.entries(set));
const SCRIPT = [
  'PATH=/usr/bin:/bin; cd "$0" || exit',
  ...ATTEMPTS.map(([name, line]) => `(${line}) </dev/null >/dev/null 2>&1 && echo ${name}`),
  "echo end",
].join("\n");

/** Gives verdicts from the names of the attempts that succeeded. Throws if the tier is unusable. */
export function judge(unconfined: string[], confined: string[]): CanaryVerdicts {
  const missing = [...Object.keys(PERMITTED), "end"].filter((name) => !confined.includes(name));
  if (missing.length > 0) throw new Error(`permitted work failed inside (${missing.join(", ")})`);
  const verdicts = Object.entries(FORBIDDEN).map(([control, attempts]): [string, Verdict] => {
    const leaked = Object.keys(attempts).find((name) => confined.includes(name));
    const vacuous = Object.keys(attempts).find((name) => !unconfined.includes(name));
    if (!leaked && !vacuous) return [control, ENFORCED];
    const reason = leaked
      ? `the ${control} canary's "${leaked}" attempt got through`
      : `the ${control} canary's "${vacuous}" attempt fails unconfined too, so it proves nothing`;
    if (ESSENTIAL.some((each) => each === control)) throw new Error(reason);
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
  const limits = [rule(at("work/above/protected"), "read"), rule(at("work/hidden"), "none")];
  const links = [...new Set(system.flatMap(({ links }) => links))];
  return { rules: mergeRules(grants, limits), links, pinned: [], stateFolder: at("state") };
}

async function hangUpOnAll(listener: Deno.Listener): Promise<void> {
  for await (const client of listener) attempt(() => client.close());
}

async function successes(run: Runner, confined: boolean): Promise<string[]> {
  const root = Deno.realPathSync(Deno.makeTempDirSync({ prefix: "ollie-" }));
  try {
    const layout = makeFixture(root);
    using tcp = Deno.listen({ hostname: LOOPBACK, port: 0 });
    using unix = Deno.listen({ transport: "unix", path: join(root, "work/socket") });
    for (const listener of [tcp, unix]) hangUpOnAll(listener).catch(() => {});
    const argv = ["/bin/sh", "-c", SCRIPT, root, String(tcp.addr.port), String(Deno.pid)];
    return (await run(argv, confined ? layout : undefined)).split("\n");
  } finally {
    await removeTree(root);
  }
}

export async function runCanaries(run: Runner): Promise<CanaryVerdicts> {
  return judge(await successes(run, false), await successes(run, true));
}
