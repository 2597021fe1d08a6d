import assert from "node:assert/strict";
import { secretsInEnvFile, secretsInGitConfig, secretsInVariable } from "./secret_values.ts";

const shown = (found) =>
  [...new Set(found.map(({ value, within = ["", ""] }) => `${within[0]}<${value}>${within[1]}`))]
    .join(" ");

Deno.test("a .env gives its secrets, and none of its settings", () => {
  const lines = {
    "\xef\xbb\xbfAPI_KEY=k-123456\r": "<k-123456>",
    "export  TOKEN = 'a b#c-d' # mine": "<a b#c-d>",
    "# OLD_SECRET=s3cr3t1 # gone": "<s3cr3t1>",
    'DB_PASSWORD="postgres"': 'DB_PASSWORD="<postgres> DB_PASSWORD=<postgres>',
    "DB=mysql://root:root@db/x": "root:<root>@",
    "DB_PW=db-77x": "<db-77x>",
    "JDBC=jdbc:postgresql://db/app?user=app&password=jdbc7712&ssl=true": "<jdbc7712>",
    "DB=Server=db;User Id=sa; Password=hunter;": "Password=<hunter>",
    "//npm.test:8443/team/:_authToken=npm_1a2b3c\nalways-auth=true": "<npm_1a2b3c>",
    "HOOK=https://h.test/T0/Xy12Ab34Cd56Ef78Gh90Ij": "<Xy12Ab34Cd56Ef78Gh90Ij>",
    'SIGNER="-----BEGIN PRIVATE KEY-----\nMIIEvQIBADANBgkqhkiG\n-----END PRIVATE KEY-----"':
      "<MIIEvQIBADANBgkqhkiG>",
    "PORT=3000\nNEXTAUTH_URL=http://localhost\nKEY_FILE=certs/a.pem\nAUTH=true\nTOKEN=${OTHER}\nKEY=":
      "",
    "AUTHOR=Somebody Else\nKEYBOARD=de-latin1\nSECRET=ollie_hidden_0123456789ab": "",
  };
  for (const [text, secrets] of Object.entries(lines)) {
    assert.equal(shown(secretsInEnvFile(text)), secrets, text);
  }
});

Deno.test("a passed variable is a secret unless it is plainly a setting", () => {
  assert.equal(shown(secretsInVariable("THING", "abc-123")), "<abc-123>");
  for (
    const value of [
      "production",
      "8080",
      "/opt/x",
      "https://a.test/x",
      "-O2 -g",
      "1.22.3",
      "en_US.UTF-8",
    ]
  ) {
    assert.equal(shown(secretsInVariable("THING", value)), "", value);
  }
});

Deno.test("git's config gives the logins in its URLs and headers", () => {
  const config =
    "url = https://ghp_Ab12Cd34Ef56Gh78Ij90Kl@a.test/x\nurl = ssh://git@a.test/x\nextraheader = AUTHORIZATION: basic eDp5MTIz";
  assert.equal(shown(secretsInGitConfig(config)), "<ghp_Ab12Cd34Ef56Gh78Ij90Kl> <eDp5MTIz>");
});
