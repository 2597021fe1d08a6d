/** The operator's variables that are passed to a sandbox. A client sends them along with `PATH`. */

export const IDENTITY_VARIABLES = ["USER", "LOGNAME", "LANG", "LC_ALL", "LC_CTYPE", "TZ"];

/** Each names a file or folder of trusted certificates, which tools may then read. */
export const CERTIFICATE_VARIABLES = [
  "SSL_CERT_FILE",
  "SSL_CERT_DIR",
  "NODE_EXTRA_CA_CERTS",
  "REQUESTS_CA_BUNDLE",
  "CURL_CA_BUNDLE",
  "GIT_SSL_CAINFO",
  "PIP_CERT",
  "CARGO_HTTP_CAINFO",
  "DENO_CERT",
];

export const PROXY_VARIABLES = ["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"]
  .flatMap((name) => [name, name.toLowerCase()]);

export const HEEDED_VARIABLES = [
  "PATH",
  ...IDENTITY_VARIABLES,
  ...CERTIFICATE_VARIABLES,
  ...PROXY_VARIABLES,
];

/** The variables that a client sends for ssh's use. Tools never get them. */
export const SSH_VARIABLES = ["SSH_AUTH_SOCK", "OLLIE_SSH"];

/** The variables that point tools at the proxy on this loopback port. */
export function proxyEnvironment(port: number): Record<string, string> {
  const values = {
    HTTP_PROXY: `http://127.0.0.1:${port}`,
    HTTPS_PROXY: `http://127.0.0.1:${port}`,
    // Not a SOCKS URL: httpx and others fail at start on a proxy scheme that they do not support.
    ALL_PROXY: `http://127.0.0.1:${port}`,
    NO_PROXY: "localhost,127.0.0.1,::1",
  };
  const lowered = Object.entries(values).map(([name, value]) => [name.toLowerCase(), value]);
  return { ...values, ...Object.fromEntries(lowered), NODE_USE_ENV_PROXY: "1" };
}

export function ownValues(names: readonly string[]): Record<string, string> {
  return Object.fromEntries(names.flatMap((name) => {
    const value = Deno.env.get(name);
    return value === undefined ? [] : [[name, value]];
  }));
}
