import assert from "node:assert/strict";
import { bothSides } from "../support/both_sides.ts";
import { findProgram, programs, stepWith, testWith } from "../support/need.ts";
import { needsPodman, startPodman } from "../support/podman.ts";
import { call, servedWorld } from "../support/served.ts";
import { createWorld, IS_ROOT } from "../support/world.ts";

const GIT_CONFIG = `[user]\nname = A\nemail = a@example.org\nsigningkey = KEY-ID
[init]\ndefaultBranch = trunk\n[core]\neditor = vim\n[alias]\nst = status -s
up = !curl -H 'Authorization: LEAK1' x\nin = !curl -u me:LEAK6 x\n[credential]\nhelper = LEAK2\n[github]\ntoken = LEAK3
[http]\nextraHeader = LEAK4\n[url "https://me:LEAK5@example.org/"]\ninsteadOf = https://example.org/
[url "git@example.org:"]\ninsteadOf = https://example.org/\n[includeIf "gitdir:**/work/"]\npath = ~/work.inc\n`;

for (const label of ["linux/namespaces", "linux/broker", "linux/landlock", "oci/runc"]) {
  const lacks = [programs("git", "vim"), ...label === "oci/runc" ? needsPodman("runc") : []];
  testWith(lacks, `the user's set-up holds on ${label}`, async (t) => {
    await using world = await createWorld({ form: "packed", user: "ordinary" });
    await using _podman = label === "oci/runc" ? await startPodman(world) : undefined;
    const { user, tool, inside, same } = bothSides(world, ["--substrate", label]);
    const inHome = (path, text) => world.write(`${world.home}/${path}`, text);
    inHome(".gitconfig", GIT_CONFIG);
    inHome("work.inc", "[user]\nemail = work@example.org\n");
    inHome(".config/git/ignore", ".env.local\n");
    world.write(".env.local", "KEY=1\n");
    world.write("packages/app/index", "");
    await user("git init -q; git add -A; git commit -qm one");

    await t.step("git ignores, names and abbreviates alike, and knows no credential", async () => {
      assert.equal(await same("git add -A; git st; git config user.email"), "work@example.org\n");
      await same("git config init.defaultBranch");
      assert.doesNotMatch(
        await tool("git config -l; cat ~/.config/git/config"),
        /LEAK|KEY-ID|git@/,
      );
    });

    await t.step("a commit with no message returns, and an unsigned one is announced", async () => {
      inHome(".gitconfig", `${GIT_CONFIG}[commit]\ngpgsign = true\n`);
      const { stdout, stderr } = await inside(
        "git commit --allow-empty; git commit -q --allow-empty -m two; git log -1 --format=%s",
      );
      assert.match(stderr, /your git signs commits.*unsigned.*empty commit message/s);
      assert.equal(stdout, "two\n");
    });

    await t.step(
      "what is granted below the home is found under ~, and only for so long",
      async () => {
        inHome(
          "dotfiles/npmrc",
          "@corp:registry=https://npm.example.org\n//npm.example.org/:_authToken=LEAK\n",
        );
        inHome("notes/spec.md", "spec\n");
        await user("ln -s dotfiles/npmrc ~/.npmrc");
        await tool("true");
        const flags = ["--read", "~/.npmrc", "--read", "~/notes"];
        await same("cat ~/notes/spec.md", { flags });
        assert.match((await inside("cat ~/.npmrc", { flags })).stdout, /_authToken=ollie_secret_/);
        const { stdout, stderr } = await inside("cat ~/.npmrc ~/notes/spec.md");
        assert.match(stdout, /^#.*\n@corp:registry=https:..npm.example.org\n$/);
        assert.match(stderr, /the sandbox denies .*hidden.*--read \S+\/notes\/spec.md/);
        assert.match(world.read(`${world.home}/.npmrc`), /LEAK/);
      },
    );

    await t.step(
      "a tool's global setting lasts until the user's change, which includes by remote",
      async () => {
        await tool("git config --global user.name Tool");
        assert.equal(await tool("git config user.name"), "Tool\n");
        inHome(
          ".gitconfig",
          `${GIT_CONFIG}[includeIf "hasconfig:remote.*.url:/corp/**"]\npath = ~/corp.inc\n`,
        );
        inHome("corp.inc", "[user]\nname = Corp\n");
        await user("git remote add origin /corp/app");
        assert.equal(await same("git config user.name"), "Corp\n");
      },
    );

    await t.step("work that is saved in the private home is named", async () => {
      const { stderr } = await inside("echo 1 > ~/report.md");
      const [, folder] = /made ~\/report.md in the sandbox's private home.*look in (\S+)/.exec(
        stderr,
      );
      assert.deepEqual([folder, world.home].map((home) => world.read(`${home}/report.md`)), [
        "1\n",
        undefined,
      ]);
    });

    await stepWith(
      t,
      ["linux/broker", "linux/landlock"].includes(label) && "it has no mounts",
      "HOME has its own path",
      async () => {
        await same("echo $HOME");
        const cwd = `${world.home}/src/app`;
        await user(`mkdir -p ${cwd}`);
        assert.match(
          (await inside("echo 1 > here; echo 1 > ../beside", { cwd })).stderr,
          /Read-only/,
        );
        assert.equal(world.read(`${cwd}/here`), "1\n");
      },
    );

    await t.step("a subfolder has its repository, and CI arrives", async () => {
      const options = { cwd: `${world.workspace}/packages/app`, env: { CI: "true" } };
      await same("pwd; git rev-parse --show-toplevel; echo $CI", options);
      assert.match(
        (await inside("true", options)).stderr,
        /the workspace is \S+work, and commands start in/,
      );
      assert.notEqual((await inside("git log", { ...options, flags: ["--cwd", "."] })).code, 0);
    });
  });
}

testWith(programs("git", "pgrep"), "a session in a subfolder", async (t) => {
  await using served = await servedWorld({ form: "packed" });
  const { world, model } = served;
  const { user } = bothSides(world);
  const cwd = `${world.workspace}/packages/app`;
  world.write(`${world.home}/.config/git/ignore`, "*.local\n");
  for (
    const path of ["AGENTS.md", "packages/app/own", ".env", "packages/app/.env", "packages/lib/own"]
  ) {
    world.write(path, `text of ${path}\n`);
  }
  world.write("packages/app/db.local", "text of a secret\n");
  await user("git init -q; git add -A; mkdir scratch");
  const ask = (args, options) => world.olliesrv(["ask", ...args], { cwd, ...options });
  const lastResult = () => model.requests.at(-1).body.messages.at(-1).content;

  await t.step("has the root's instructions, and its paths start in that folder", async () => {
    model.push(call("grep", { pattern: "text of" }), "done");
    assert.equal((await ask(["--name", "sub", "go"])).code, 0);
    const system = model.requests.at(-1).body.messages[0].content;
    assert.match(
      system,
      /relative paths start in: \S+packages\/app\n.*\$HOME is private.*text of AGENTS.md/s,
    );
    assert.match(lastResult(), /^own:1/m);
    assert.doesNotMatch(lastResult(), /a secret/);
    assert.match(await served.at("sub").read("cfg"), RegExp(`^cwd=${world.workspace}$`, "m"));
  });

  await t.step("undo covers a sibling, and diff hides what git ignores everywhere", async () => {
    await ask(["--session", "sub", "!rm ../lib/own; echo changed > db.local"]);
    assert.doesNotMatch(await served.at("sub").read("diff"), /a secret/);
    await served.at("sub").write("ctl", "undo");
    assert.equal(world.read("packages/lib/own"), "text of packages/lib/own\n");
  });

  await t.step("a policy's relative path hides the file here, and the root's", async () => {
    const policy = world.write(`${world.home}/policy.yaml`, "hide: [.env]\n");
    const { stdout } = await ask(["--policy", policy, "!cat own .env ../../.env 2> /dev/null"]);
    assert.equal(stdout, "text of packages/app/own\n");
  });

  await t.step("dir in s/new does the same, and must lie in cwd", async () => {
    await served.client.writeFile("s/new", `name=form dir=${cwd}\n`);
    await served.at("form").turn("!cat ../lib/own");
    assert.equal(await served.at("form").read("reply"), "text of packages/lib/own\n");
    await assert.rejects(
      served.client.request("s/new", `cwd=${cwd} dir=${world.home}\n`),
      /not in the workspace/,
    );
  });

  await t.step("not where the repository tracks nothing, or is the home", async () => {
    const root = async (options) => (await ask(["!git rev-parse --show-toplevel"], options)).code;
    assert.notEqual(await root({ cwd: `${world.workspace}/scratch` }), 0);
    world.write(`${world.home}/app/file`, "");
    await user("cd; git init -q; git add app");
    assert.notEqual(await root({ cwd: `${world.home}/app` }), 0);
  });

  await t.step("pgrep -f does not find the command's own shell", async () => {
    const loop = "!while pgrep -f some-build; do sleep 1; done; echo ended";
    assert.equal((await ask(["--timeout", "20", loop])).stdout, "ended\n");
  });

  await t.step(
    "what the user adds to a cache reaches a live sandbox that has missed it",
    async () => {
      world.write(`${world.home}/.m2/repository/old`, "");
      const look = "!cat ~/.m2/repository/new/file";
      assert.equal((await ask(["--keep", "--name", "missed", look])).code, 1);
      world.write(`${world.home}/.m2/repository/new/file`, "fetched\n");
      assert.equal((await ask(["--session", "missed", look])).stdout, "fetched\n");
    },
  );

  await t.step("a new value reaches a live sandbox", async () => {
    const policy = world.write(`${world.home}/policy.yaml`, "env: { pass: [TOKEN] }\n");
    await ask(["--keep", "--name", "live", "--policy", policy, "!: > $TMPDIR/kept"], {
      env: { TOKEN: "1" },
    });
    const { stdout } = await ask(["--session", "live", "!cd $TMPDIR; ls kept; echo $TOKEN"], {
      env: { TOKEN: "2" },
    });
    assert.equal(stdout, "kept\n2\n");
  });
});

testWith(programs("tar", "ssh", "unshare", "setpriv"), "the system's programs", async (t) => {
  await using world = await createWorld({ form: "packed" });
  const { user, same, inside } = bothSides(world);

  await t.step("tar unpacks another owner's files", async () => {
    await user("echo 1 > f; tar --owner 1234 --group 1234 -cf a.tar f");
    await same("d=$(mktemp -d); tar -C $d -xf a.tar; cat $d/f; rm -r $d");
  });

  await stepWith(t, !IS_ROOT && "needs root, to put a file in /etc", "ssh starts", async () => {
    await using own = await createWorld({ form: "packed", user: "ordinary" });
    world.write("conf.d/site.conf", "Host box\n  Port 2222\n", 0o644);
    const asNobody =
      `mount --bind ${world.workspace}/conf.d /etc/ssh/ssh_config.d && cd ${own.workspace} &&
      exec setpriv --reuid ${own.uid} --regid ${own.uid} --clear-groups "$@"`;
    const words = [
      "unshare",
      "-m",
      "sh",
      "-c",
      asNobody,
      "-",
      ...own.command("toolsrv"),
      "run",
      "--",
    ];
    const { stdout, stderr } = await world.runCommand([...words, "ssh", "-G", "box"], {
      env: own.env,
    });
    assert.match(stdout, /^port 2222$/m, stderr);
  });

  await t.step("a program's own sandbox is named as the cause", async () => {
    await user(`${findProgram("unshare")} --user true`);
    assert.match((await inside("unshare --user true")).stderr, /could not start its own sandbox/);
  });
});
