import assert from "node:assert/strict";
import { parseRemoteUrl } from "./git_remotes.ts";
import { rewriteLogins } from "./logins.ts";

/** Each has its kind, its text, the copy, and the logins as HOST:PORT=VALUE. */
const FILES = [
  [
    "npm",
    "; old=t0ken\r\n //a.test/x/:_authToken = 'v#1' \r\nfund=false",
    "//a.test/x/:_authToken=S\nfund=false",
    "a.test:443=v#1",
  ],
  [
    "npm",
    "_authToken=v1 # mine\nregistry=https://a.test:8/",
    "_authToken=S\nregistry=https://a.test:8/",
    "a.test:8=v1",
  ],
  [
    "npm",
    "//a.test/:_authToken=${T}\n//a.test/:key=k\nhttps-proxy=http://u:p@h",
    "//a.test/:_authToken=${T}",
    "",
  ],
  [
    "npm",
    "@me:registry=https://u:p%40w@a.test/",
    "@me:registry=https://u:S@a.test/",
    "a.test:443=p@w",
  ],
  [
    "pip",
    "extra-index-url =\n  https://v1@a.test/s\n  https://u:v@2@b.test",
    "extra-index-url =\n  https://S@a.test/s\n  https://u:S@b.test",
    "a.test:443=v1 b.test:443=v@2",
  ],
  [
    "netrc",
    '# password no\nmachine a.test login u password "v 1"\ndefault login u password v2',
    "machine a.test login u password S\n",
    "a.test:undefined=v 1",
  ],
  [
    "netrc",
    "machine a.test\r\nmacdef x\r\npassword no\r\n\r\nlogin v1\r\npassword x-oauth-basic",
    "machine a.test login S password x-oauth-basic\n",
    "a.test:undefined=v1",
  ],
];

Deno.test("each token of a file of logins becomes a stand-in for its own host", () => {
  for (const [kind, source, copy, found] of FILES) {
    const { text, logins } = rewriteLogins(kind, source, () => "S");
    assert.deepEqual([
      text,
      logins.map(({ host, port, value }) => `${host}:${port}=${value}`).join(" "),
    ], [copy, found]);
  }
});

Deno.test("a remote's URL is read as git reads it, or not at all", () => {
  const urls = {
    "https://me@A.test:8443/x.git": "https a.test 8443 /x.git",
    "git@a.test:me/x.git": "ssh git@a.test  me/x.git",
    "ssh://git@a.test:22/~me/a%20b": "ssh git@a.test 22 ~me/a b",
    "ssh://[::1]/x": "ssh ::1  /x",
    "-oProxyCommand=x:y": "",
    "ssh://-oProxyCommand=x/y": "",
    "a.test:-x": "",
    "ext::sh -c x": "",
    "http://a.test/x": "",
    "../x:y": "",
  };
  for (const [url, read] of Object.entries(urls)) {
    assert.equal(Object.values(parseRemoteUrl(url) ?? {}).join(" "), read, url);
  }
});
