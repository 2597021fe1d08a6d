/** Builds a Seatbelt profile. Of two rules for one operation, the later wins. */
import { reachablePorts } from "../../../policy/network.ts";
import type { Policy } from "../../../policy/policy.ts";
import type { Access } from "../../grants/rules.ts";
import { ancestorsOf, fixedFolders, type Layout, rulesWithTemp } from "../bsd/layout.ts";

export interface Profile {
  readonly text: string;
  /** Paths are passed as parameters, so that none is ever parsed as part of the profile. */
  readonly parameters: Readonly<Record<string, string>>;
}

const each = (filter: string, values: string): string =>
  values.split(" ").map((value) => `(${filter} "${value}")`).join(" ");

const BASE = [
  "(version 1)",
  "(deny default)",
  "(allow process-fork process-exec)",
  "(allow signal (target same-sandbox))",
  "(deny process-info*)",
  "(allow process-info* (target same-sandbox))",
  "(allow process-info-listpids)",
  // Not all of kern, which holds other processes' arguments and environments.
  `(allow sysctl-read ${each("sysctl-name-prefix", "hw. machdep.cpu. kern.os kern.max vm.")})`,
  `(allow sysctl-read ${
    each("sysctl-name", "kern.argmax kern.boottime kern.hostname kern.usrstack64 kern.version")
  })`,
  '(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo"))',
  "(allow ipc-posix-sem)",
  `(allow file-read* ${each("literal", "/ /dev/random /dev/urandom")})`,
  `(allow file-read-metadata ${each("literal", "/dev /etc /tmp /var")})`,
  `(allow file-read* file-write-data file-ioctl (subpath "/dev/fd") ${
    each("literal", "/dev/null /dev/zero /dev/tty /dev/ptmx /dev/stdin /dev/stdout /dev/stderr")
  })`,
  "(allow pseudo-tty)",
  // The extension marks the terminals that were made inside, and so leaves out the user's own.
  "(allow file-read* file-write* file-ioctl " +
  '(require-all (regex #"^/dev/ttys[0-9]+$") (extension "com.apple.sandbox.pty")))',
];

const OPEN_NETWORK = [
  '(allow network-outbound (remote ip "*:*"))',
  '(allow network-bind network-inbound (local ip "*:*"))',
  // DNS and certificate checks. Both services use the network on their caller's behalf.
  '(allow network-outbound (literal "/private/var/run/mDNSResponder"))',
  '(allow mach-lookup (global-name "com.apple.trustd.agent"))',
];

const OPERATIONS: Record<Access, string[]> = {
  write: ["allow file-read* file-write*"],
  read: ["allow file-read*", "deny file-write*"],
  none: ["deny file-read* file-write*"],
};

function networkRules(policy: Policy, proxyPort: number | undefined): string[] {
  if (policy.network === "open") return OPEN_NETWORK;
  const published = policy.ports?.publish ?? [];
  const reached = [...proxyPort ? [proxyPort] : [], ...reachablePorts(policy), ...published];
  return [
    ...reached.map((port) => `(allow network-outbound (remote tcp "localhost:${port}"))`),
    ...published.map((port) =>
      `(allow network-bind network-inbound (local tcp "localhost:${port}"))`
    ),
  ];
}

export function seatbeltProfile(layout: Layout, policy: Policy, proxyPort?: number): Profile {
  const names = new Map<string, string>();
  const line = (operations: string, filter: string, path: string): string => {
    if (!names.has(path)) names.set(path, `P${names.size}`);
    return `(${operations} (${filter} (param "${names.get(path)}")))`;
  };
  const rules = rulesWithTemp(layout);
  const granted = rules.filter(({ access }) => access !== "none").map(({ path }) => path);
  const onTheWay = new Set([
    ...layout.links,
    ...[...granted, ...layout.links].flatMap(ancestorsOf),
  ]);
  const text = [
    ...BASE,
    ...networkRules(policy, proxyPort),
    ...rules.flatMap(({ access, path }) =>
      OPERATIONS[access].map((operations) => line(operations, "subpath", path))
    ),
    ...Array.from(onTheWay, (path) => line("allow file-read-metadata", "literal", path)),
    ...fixedFolders(layout).map((path) => line("deny file-write-unlink", "literal", path)),
    ...layout.pinned.map((path) => line("deny file-write*", "literal", path)),
  ].join("\n");
  return { text, parameters: Object.fromEntries(Array.from(names, ([p, name]) => [name, p])) };
}

/** The command prefix that applies a profile. */
export function sandboxExec({ text, parameters }: Profile): string[] {
  const defined = Object.entries(parameters).flatMap(([name, path]) => ["-D", `${name}=${path}`]);
  return ["/usr/bin/sandbox-exec", "-p", text, ...defined, "--"];
}
