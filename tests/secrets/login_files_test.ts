/** A granted `.npmrc`, `.netrc` or pip config works, and tools read no token in it. */
import assert from "node:assert/strict";
import { bothSides } from "../support/both_sides.ts";
import { filesHolding, startForge, TOKEN } from "../support/forge.ts";
import { programs, testWith } from "../support/need.ts";
import { SITE_NAME } from "../support/network_servers.ts";
import { createWorld } from "../support/world.ts";

for (const tier of ["linux/namespaces", "linux/broker"]) {
  testWith(
    programs("curl", "git", "openssl", "npm", "pip3"),
    `files of logins on ${tier}`,
    async (t) => {
      await using world = await createWorld({
        form: "packed",
        env: { NPM_CONFIG_REGISTRY: undefined },
      });
      await using forge = await startForge(world);
      world.env.HTTPS_PROXY = forge.env.HTTPS_PROXY;
      const { tool, inside } = bothSides(world, ["--substrate", tier]);
      const [site, ca] = [`https://${forge.name}`, forge.env.SSL_CERT_FILE];
      const npm =
        `rm -rf node_modules ~/.npm; echo {} > package.json; npm install --silent --no-package-lock tiny; node -p 'require("tiny")'`;
      const npmrc = (lines) =>
        `registry=${site}/\ncafile=${ca}\n${lines.replaceAll("HOST", `//${forge.name}/`)}\n`;
      const files = [
        [".npmrc", npmrc(`HOST:_authToken=${TOKEN}`), npm],
        [".npmrc", npmrc(`HOST:_auth="${btoa(`me:${TOKEN}`)}"`), npm],
        [".npmrc", npmrc(`HOST:username=me\nHOST:_password=${btoa(TOKEN)}`), npm],
        [
          ".config/pip/pip.conf",
          `[global]\ncert = ${ca}\nindex-url = https://me:${
            encodeURIComponent(TOKEN)
          }@${forge.name}/simple\n`,
          "pip3 install -q --disable-pip-version-check --target lib tiny; python3 lib/tiny.py",
        ],
        [
          ".netrc",
          `machine ${SITE_NAME}\n  login me\n  password ${TOKEN}\n`,
          `curl -sSn ${site}/hello > /dev/null; git clone -q ${site}/repo.git; cat repo/hello`,
          { flags: ["--allow", forge.name], env: forge.env },
        ],
      ];
      for (const [name, text, script, { flags = [], env } = {}] of files) {
        await t.step(
          `${name}: ${text.split("\n").at(-2).split(/[= ]\b/)[0].replace(forge.name, "")}`,
          async () => {
            const file = world.write(`${world.home}/${name}`, text, 0o600);
            const options = {
              flags: ["--read", name.includes("pip") ? "~/.config/pip" : file, ...flags],
              env,
            };
            assert.equal(await tool(script, options), "hello\n");
            const { stdout, stderr } = await inside(`cat ~/${name} ${file}`, options);
            assert.match(stdout, RegExp(SITE_NAME));
            assert.match(
              stderr,
              RegExp(`${name}: tools read stand-ins.*reach these hosts as you: ${SITE_NAME}`),
            );
            for (
              const form of [TOKEN, btoa(TOKEN), btoa(`me:${TOKEN}`), encodeURIComponent(TOKEN)]
            ) {
              assert(!stdout.includes(form), stdout);
              assert.deepEqual(await filesHolding(world, form, world.data, world.workspace), []);
            }
          },
        );
      }

      await t.step("a sandbox without the grant has the settings, and no login", async () => {
        assert.equal(
          await tool("grep -v '^#' ~/.npmrc; cat ~/.netrc 2>&- || :"),
          `registry=${site}/\n`,
        );
      });

      await t.step("a network that is off stays off", async () => {
        const flags = [
          "--read",
          "~/.npmrc",
          "--policy",
          world.write(`${world.root}/off.yaml`, "network: off"),
        ];
        assert.match(
          (await inside(`curl -sS ${site}/hello`, { flags })).stderr,
          /stays closed.*sandbox refused site/s,
        );
      });
    },
  );
}
