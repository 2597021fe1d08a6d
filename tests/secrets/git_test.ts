/** `--fetch` and `--push`, against git's own servers over HTTPS and over a real sshd. */
import assert from "node:assert/strict";
import { attended } from "../support/attended.ts";
import { bothSides } from "../support/both_sides.ts";
import { filesHolding, startForge, TOKEN } from "../support/forge.ts";
import { programs, testWith } from "../support/need.ts";
import { bash, call, servedWorld } from "../support/served.ts";
import { needsSshd, startSshd } from "../support/sshd.ts";

const COMMIT = "git commit -q --allow-empty -m $RANDOM";
const RUNS = [
  ["https", "linux/namespaces"],
  ["ssh", "linux/namespaces"],
  ["https", "linux/broker"],
  ["ssh", "linux/broker"],
];

for (const [transport, tier] of RUNS) {
  testWith(
    [programs("git", "openssl"), needsSshd()],
    `git over ${transport}, on ${tier}`,
    async (t) => {
      await using served = await servedWorld({ form: "packed" });
      const { world, model } = served;
      await using forge = await startForge(world);
      await using sshd = transport === "ssh" ? await startSshd(world) : undefined;
      Object.assign(world.env, forge.env);
      const { user, tool, inside } = bothSides(world, ["--substrate", tier]);
      const root = sshd ? `${sshd.host}:${forge.repositories}` : `https://${forge.name}/git`;
      const store = world.write(
        `${world.home}/.git-credentials`,
        `https://me:${encodeURIComponent(TOKEN)}@${forge.name}\n`,
      );
      await user(`git config --global user.name Me; git config --global user.email me@site.test
      git config --global credential.helper store; git config --global core.sshCommand 'ssh -F ${sshd?.sshConfig}'
      git init -qb main; ${COMMIT}; git branch theirs; git branch fix-1; git remote add origin ${root}/app.git
      for name in app other; do git clone -q --bare . ${forge.repositories}/$name.git; done`);
      const onServer = (words) => user(`git -C ${forge.repositories}/app.git ${words}`);
      const ask = (...words) => world.olliesrv(["ask", ...words]);
      const push = { flags: ["--push", "origin:fix-*"] };

      await t.step("an agent pushes a branch with -u, and again from a new sandbox", async () => {
        model.push(
          bash(
            `git switch -qc topic; head -c 3000000 /dev/urandom > big; git add big; ${COMMIT}; git push -u origin topic && git status -sb`,
          ),
          { text: "done" },
        );
        const { code, stderr } = await ask(
          "--name",
          "agent",
          "--substrate",
          tier,
          "--push",
          "origin",
          "push it",
        );
        const { messages } = model.requests.at(-1).body;
        assert.equal(code, 0, stderr);
        assert.match(
          messages[0].content,
          /git can fetch from origin \(.*app\.git\), and push new branches/,
        );
        assert.match(messages.at(-1).content, /\[new branch\].*## topic\.\.\.origin\/topic\n$/s);
        assert.doesNotMatch(messages.at(-1).content, /error|put back/);
        assert.equal(
          await user("git config branch.topic.remote; git config branch.topic.merge"),
          "origin\nrefs/heads/topic\n",
        );
        await served.at("agent").write("ctl", "endjobs\n");
        const again = await ask(
          "--session",
          "agent",
          `!${COMMIT}; git push -q && ! echo > .git/config`,
        );
        assert.equal(again.code, 0, again.stdout + again.stderr);
        assert.equal(await onServer("rev-parse topic"), await user("git rev-parse topic"));
        assert(!JSON.stringify(model.requests).includes(TOKEN));
        assert.deepEqual(await filesHolding(world, TOKEN, world.data, world.workspace), []);
      });

      await t.step("a fetch works, and a branch that matches can be pushed", async () => {
        assert.match(
          await tool("git fetch -q; git branch -r; git remote get-url origin", {
            flags: ["--fetch", "origin"],
          }),
          RegExp(`origin/theirs.*${root}/app.git\n$`, "s"),
        );
        await tool("git push -q origin topic:fix-1", push);
        assert.equal(await onServer("rev-parse fix-1"), await user("git rev-parse topic"));
      });

      await t.step(
        "a checkout records its upstream, also by an alias, and runs its hook",
        async () => {
          world.write(
            ".git/hooks/post-checkout",
            "#!/bin/sh\necho hook ${GIT_COMMON_DIR-alone}\n",
            0o755,
          );
          await user("git branch -qD theirs; git config --global alias.new 'switch -qc'");
          const { code, stderr } = await inside(
            "git checkout -q theirs && git pull -q && git new mine origin/main && git switch -q topic",
            { flags: ["--fetch", "origin"] },
          );
          assert.equal(code, 0, stderr);
          assert.match(stderr, /(hook alone\n){3}$/);
          assert.doesNotMatch(stderr, /error|not recorded/);
          assert.equal(
            await user(
              "rm .git/hooks/post-checkout; git rev-parse --abbrev-ref theirs@{u} mine@{u}",
            ),
            "origin/theirs\norigin/main\n",
          );
        },
      );

      await t.step(
        "git branch sets and unsets an upstream, and a rename takes HEAD along",
        async () => {
          const printed = await tool(
            `git branch --unset-upstream mine; git branch -qu origin/main theirs
          git branch -m renamed 2>&- || :; git branch --show-current; git branch -m topic 2>&- || :`,
            push,
          );
          assert.equal(printed, "renamed\n");
          assert.equal(
            await user("! git config branch.mine.merge; git config branch.theirs.merge"),
            "refs/heads/main\n",
          );
        },
      );

      await t.step("without a grant, the denial names one", async () => {
        assert.match((await inside("git fetch")).stderr, /--fetch REMOTE or --push REMOTE/);
      });

      await t.step("everything else reads as a rejection, and changes nothing", async () => {
        const before = await onServer("show-ref");
        await user(COMMIT);
        const refused = {
          "HEAD:main":
            /\[remote rejected\] HEAD -> main \(the sandbox allows only new .*--push origin:main permits/,
          "HEAD:theirs": /remote rejected.*--push origin:theirs/,
          "HEAD:topic": /remote rejected.*--push origin:topic/,
          "HEAD:refs/heads/MAIN": /remote rejected/,
          ":fix-1": /remote rejected.*never lets a tool delete/,
          "HEAD:refs/tags/v1": /remote rejected.*--push origin:refs\/tags\/v1/,
          "HEAD:refs/heads/fine HEAD:main": /fine \(another ref of this push was refused\)/,
        };
        for (const [refs, told] of Object.entries(refused)) {
          const { code, stderr } = await inside(`git push origin ${refs}`, push);
          assert.match(stderr, told);
          assert.equal(code, 1, stderr);
        }
        const fetchOnly = await inside("git push origin HEAD:refs/heads/new", {
          flags: ["--fetch", "origin"],
        });
        assert.match(
          fetchOnly.stderr,
          /remote rejected.*allows only fetching; --push origin permits/,
        );
        assert.equal(await onServer("show-ref"), before);
      });

      await t.step("another repository on the host is out of reach", async () => {
        for (const name of ["other.git", "app.git/../other.git"]) {
          const { code, stdout, stderr } = await inside(`git ls-remote ${root}/${name}`, push);
          assert.match(stderr, /only git may go there, and only to the granted repository/);
          assert.deepEqual([code, stdout], [128, ""]);
        }
        if (sshd) return;
        const allowed = await inside(`git ls-remote ${root}/other.git`, {
          flags: [...push.flags, "--allow", forge.name],
        });
        assert.match(allowed.stderr, /could not read Username.*--fetch REMOTE/s);
        const stranger = await inside(
          `curl -sS '${root}/app.git/info/refs?service=git-upload-pack'`,
          push,
        );
        assert.match(stranger.stdout, /only git may go there/);
      });

      await t.step(
        "the repository's hook runs inside, and none of its config outside",
        async () => {
          const mark = `${world.root}/obeyed`;
          await user(
            `git config core.sshCommand 'touch ${mark}; ssh'; git config credential.helper '!touch ${mark}; :'`,
          );
          world.write(
            ".git/hooks/pre-push",
            "#!/bin/sh\necho hook ${GIT_COMMON_DIR-alone} $(git rev-parse --git-path hooks)\n",
            0o755,
          );
          assert.equal(
            await tool("git push -q origin HEAD:refs/heads/hooked", push),
            "hook alone .git/hooks\n",
          );
          assert.equal(world.read(mark), undefined);
          await user(
            "rm .git/hooks/pre-push; git config --unset core.sshCommand; git config --unset credential.helper",
          );
        },
      );

      await t.step(
        "a refused push waits for the user, and the URL stays as it was granted",
        async () => {
          await user(`git remote set-url origin ${root}/other.git`);
          const [asked] = await attended(
            served,
            "agent",
            `!git push -q ${root}/app.git HEAD:main`,
            "yes",
          );
          assert.deepEqual([asked.kind, asked.target, asked.url], [
            "push",
            "origin:main",
            `${root}/app.git`,
          ]);
          assert.equal(await onServer("rev-parse main"), await user("git rev-parse HEAD"));
          await served.at("agent").write("ctl", "endjobs\n");
          assert.match(
            (await ask("--session", "agent", "!git fetch")).stdout,
            /only to the granted repository/,
          );
          await user(`git remote set-url origin ${root}/app.git`);
        },
      );

      await t.step("the model asks, and `always` holds for the next session", async () => {
        await ask("--name", "asker", "--substrate", tier, "!true");
        model.push(
          call("request_access", { kind: "push", target: "origin", reason: "to share it" }),
          bash("git push origin HEAD:refs/heads/asked"),
          { text: "done" },
        );
        await attended(served, "asker", "share it", "always");
        assert.match(model.requests.at(-1).body.messages.at(-1).content, /\[new branch\]/);
        assert.equal(
          (await ask("--substrate", tier, "!git push origin HEAD:refs/heads/kept")).code,
          0,
        );
        await user("git remote rename origin gone");
        assert.match(
          (await ask("!true")).stderr,
          /left out a grant of grants.yaml: .* no git remote named origin; name one of: gone/,
        );
        await user("git remote rename gone origin");
      });

      if (!sshd) {
        await t.step("a login in the URL comes before the helper's", async () => {
          world.write(store, `https://me:general@${forge.name}\n`);
          await user(
            `git remote add narrow ${
              root.replace("//", `//me:${encodeURIComponent(TOKEN)}@`)
            }/app.git`,
          );
          forge.seen.length = 0;
          await tool("git fetch -q narrow", { flags: ["--fetch", "narrow"] });
          assert(forge.seen.every((line) => line.endsWith(TOKEN)), forge.seen.join("\n"));
        });

        await t.step("a remote on the loopback lets the sandbox start", async () => {
          await user("git remote add near https://localhost:18443/app.git");
          assert.equal(await tool("echo ran", { flags: ["--fetch", "near"] }), "ran\n");
        });
      }

      await t.step("a login that fails says what to do", async () => {
        if (sshd) sshd.useKey("stranger");
        else world.write(store, "");
        const { code, stderr } = await inside("git fetch", push);
        assert.match(
          stderr,
          sshd
            ? /Permission denied \(publickey\).*must work outside/
            : /wants a login.*Run git fetch origin yourself/,
        );
        assert.equal(code, 128);
      });
    },
  );
}
