import { UserError } from "../../../base/errors.ts";
import { shellQuote } from "../../../base/shell_quote.ts";
import { inert } from "../../../base/terminal_text.ts";
import { HostUnreachable } from "../link.ts";

const SSH_FAILED = 255;
const SHOWN_LINES = 4;

/** ssh's messages for failures that a retry cannot fix, each with its cause and remedy. */
const PERMANENT_FAILURES: [RegExp, (host: string) => string][] = [
  [
    /HOST IDENTIFICATION HAS CHANGED|Host key for .* has changed|REVOKED HOST KEY/,
    (host) =>
      `the host key of ${host} is not the one on record; find out why, then run ssh ${host} to see which entry to remove`,
  ],
  [
    /Host key verification failed/,
    (host) =>
      `the host key of ${host} is not known yet; run ssh ${host} once, check the key and accept it`,
  ],
  [
    /Permission denied \(|Too many authentication failures/,
    (host) =>
      `${host} refused the login, and Ollie cannot ask for a password; load your key with ssh-add, or install it with ssh-copy-id ${host}`,
  ],
  [
    /Bad configuration option|bad configuration options|Bad owner or permissions|Can't open user config|^usage: ssh|^command-line|^Bad port|Unable to negotiate|contains invalid characters/m,
    (host) =>
      `ssh cannot work as it is set up; check OLLIE_SSH and your ssh config until ssh ${host} works`,
  ],
];

/** The error for an ssh that ended early. `stderr` holds both ssh's own and the remote side's. */
export function sshFailure(host: string, status: Deno.CommandStatus, stderr: string): UserError {
  const lastLines = inert(stderr).trim().split("\n").slice(-SHOWN_LINES).join("\n") ||
    `ssh ended with ${status.signal ?? status.code}`;
  if (status.code !== SSH_FAILED && !status.signal) {
    return new UserError(
      `cannot start toolsrv on ${host}: ${lastLines}\n` +
        "The login must be able to run /bin/sh, and --toolsrv, if given, must name a toolsrv there.",
    );
  }
  const advice = PERMANENT_FAILURES.find(([pattern]) => pattern.test(stderr))?.[1];
  return advice
    ? new UserError(`${advice(shellQuote(host))}\nssh said: ${lastLines}`)
    : new HostUnreachable(`cannot reach ${host}: ${lastLines}`);
}
