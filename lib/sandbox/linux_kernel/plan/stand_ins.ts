/** The system's files that would mislead a program inside, each with the text to show instead. */
import { basename, dirname, isAbsolute, join } from "node:path";
import { canonicalPath } from "../../../host/files/paths.ts";
import { entriesOf, exists, smallText } from "../../../host/files/probes.ts";

const SSH_CONFIG = "/etc/ssh/ssh_config";
const OWN_ADDRESS = /^(127\.0\.[01]\.1|::1|f[ef]0[02]::\d)\s/;

/** Sends every name but this machine's own to the guest's resolver, so that the proxy finds it. */
export function nameFiles(): Record<string, string> {
  const own = smallText("/etc/hosts").split("\n").filter((line) => OWN_ADDRESS.test(line.trim()));
  const name = Deno.hostname();
  const missing = Object.entries({ localhost: "127.0.0.1", [name]: "127.0.1.1" })
    .filter(([each]) => !own.some((line) => line.split(/\s+/).includes(each)));
  return {
    "/etc/resolv.conf": "nameserver 127.0.0.1\n",
    "/etc/hosts": `${
      [...own, ...missing.map(([each, address]) => `${address} ${each}`)].join("\n")
    }\n`,
  };
}

function filesMatching(pattern: string): string[] {
  const folder = dirname(isAbsolute(pattern) ? pattern : join(dirname(SSH_CONFIG), pattern));
  const name = RegExp(`^${basename(pattern).split("*").map(RegExp.escape).join(".*")}$`);
  return entriesOf(folder).filter((entry) => name.test(entry.name))
    .map((entry) => join(folder, entry.name));
}

/** Root's files seem to be nobody's in a user namespace, and ssh refuses to include such a file. */
function sshIncludes(): Record<string, string> {
  const found = new Map([[SSH_CONFIG, smallText(SSH_CONFIG)]]);
  for (const text of found.values()) {
    for (const [, patterns] of text.matchAll(/^\s*include[\s=]+(.+)/gim)) {
      for (const path of patterns!.replaceAll('"', "").trim().split(/\s+/).flatMap(filesMatching)) {
        if (!found.has(path)) found.set(path, smallText(path));
      }
    }
  }
  found.delete(SSH_CONFIG);
  return Object.fromEntries([...found].filter(([, text]) => text !== ""));
}

/** For a sandbox that shows the host's own /etc. The paths are real, and exist. */
export function hostStandIns(privateNetwork: boolean): Record<string, string> {
  const files = { ...privateNetwork && nameFiles(), ...Deno.uid() !== 0 && sshIncludes() };
  return Object.fromEntries(
    Object.entries(files).map(([path, text]) => [canonicalPath(path), text] as const)
      .filter(([path]) => exists(path)),
  );
}
