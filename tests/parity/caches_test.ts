import assert from "node:assert/strict";
import { dirname } from "node:path";
import { bothSides } from "../support/both_sides.ts";
import { findProgram, programs, testWith } from "../support/need.ts";
import { SITE_ADDRESS, startSite, WHEEL } from "../support/network_servers.ts";
import { needsPodman, startPodman } from "../support/podman.ts";
import { mustRun, sharedFixture } from "../support/shared.ts";
import { createWorld } from "../support/world.ts";

const CACHES = "find ~ -type f -not -path '*/_logs/*' -exec cksum {} + | sort";

/** pnpm and uv, from the registries. */
const managers = () =>
  sharedFixture("managers", (folder) =>
    Promise.all([
      mustRun("npm", ["install", "--silent", "--global", "--prefix", folder, "pnpm@10"]),
      mustRun("pip3", ["install", "--quiet", "--target", `${folder}/lib/python`, "uv"]),
    ]));

const GO_PROXY =
  `mkdir -p proxy/example.org/tiny/@v example.org/tiny@v1.0.0; cd example.org/tiny@v1.0.0
  echo 'module example.org/tiny' | tee go.mod > ../../proxy/example.org/tiny/@v/v1.0.0.mod
  echo 'package tiny; const Word = "hello"' > a.go; cd ../..
  python3 - <<'END'
import zipfile
with zipfile.ZipFile("proxy/example.org/tiny/@v/v1.0.0.zip", "w") as z:
    for name in ("go.mod", "a.go"): z.write("example.org/tiny@v1.0.0/" + name)
END
  rm -r example.org; go mod init m 2> /dev/null; go mod edit -require example.org/tiny@v1.0.0
  echo 'package main; import "example.org/tiny"; func main() { println(tiny.Word) }' > main.go
  GOFLAGS=-modcacherw GOSUMDB=off GOPROXY=file://$PWD/proxy go mod tidy; rm -r proxy`;

const pom = (parts) =>
  `<project><modelVersion>4.0.0</modelVersion>${parts}<packaging>pom</packaging></project>`;
const PARENT = "<groupId>g</groupId><artifactId>parent</artifactId><version>1</version>";

testWith(
  programs("node", "npm", "pip3", "python3", "go", "cargo", "mvn", "git", "openssl"),
  "the user's caches serve with the network off, and stay unchanged",
  async (t) => {
    const folder = await managers();
    const folders = ["node", "go", "mvn"].map((name) => dirname(findProgram(name)));
    const PATH = [`${folder}/bin`, `${folder}/lib/python/bin`, "/usr/bin", "/bin", ...folders].join(
      ":",
    );
    await using world = await createWorld({
      form: "packed",
      env: { PATH, NPM_CONFIG_REGISTRY: undefined },
    });
    await using site = await startSite({ tls: false });
    const host = `${SITE_ADDRESS}:${site.port}`;
    world.write(
      `${world.home}/.npmrc`,
      `registry=http://${host}/\n//${host}/:_authToken=LEAK\nupdate-notifier=false\n`,
    );
    const { user, tool, inside } = bothSides(world);

    /** `prepare` is the user's, with the network. `build` must then say hello without. */
    const offline = (name, prepare, build, flags) =>
      t.step(name, async () => {
        const cwd = dirname(world.write(`${name.replace(/\W+/g, "-")}/package.json`, "{}"));
        await user(prepare, { cwd });
        const before = await user(CACHES);
        assert.match(await tool(build, { cwd, flags }), /hello/);
        assert.equal(await user(CACHES), before);
      });

    const NODE = "node -p 'require(\"tiny\")'";
    const TIERS = { "": [], ", without mounts": ["--substrate", "linux/broker"] };
    for (const [tier, flags] of Object.entries(TIERS)) {
      await offline(
        `npm${tier}`,
        "npm install tiny",
        `rm -r node_modules; npm ci --offline; ${NODE}; ! grep -r LEAK ~`,
        flags,
      );
      await offline(
        `npm with no addresses in the lock file${tier}`,
        "npm install --omit-lockfile-registry-resolved tiny; ! grep resolved package-lock.json; npm ci",
        `rm -r node_modules; npm ci --offline; ${NODE}`,
        flags,
      );
      await offline(`go${tier}`, GO_PROXY, "go run . 2>&1", flags);
      await offline(
        `maven${tier}`,
        `mkdir -p ~/.m2/repository/g/parent/1; echo '${
          pom(PARENT)
        }' > ~/.m2/repository/g/parent/1/parent-1.pom
        echo '<settings><mirrors><mirror><id>m</id><mirrorOf>*</mirrorOf><url>http://${host}</url></mirror></mirrors></settings>' > ~/.m2/settings.xml
        echo '${pom(`<parent>${PARENT}</parent><artifactId>hello</artifactId>`)}' > pom.xml`,
        "mvn -o -B validate",
        flags,
      );
    }
    // test:parity has a real Cargo build from such copies.
    await offline(
      "cargo's locked crates, without mounts",
      `printf 'name = "Tiny"\\nversion = "1.0.0"\\nsource = "registry+x"\\n' > Cargo.lock
      mkdir -p ~/.cargo/registry; cd ~/.cargo/registry; mkdir -p cache/r index/r/.cache/ti/ny
      printf hel > index/r/.cache/ti/ny/tiny; echo lo > cache/r/Tiny-1.0.0.crate`,
      "cd ~/.cargo/registry; cat index/r/.cache/ti/ny/tiny cache/r/*; tee cache/r/* < /dev/null",
      TIERS[", without mounts"],
    );
    await offline("pnpm", "pnpm add tiny", `rm -r node_modules; pnpm install --offline; ${NODE}`);
    await offline(
      "a write to a linked package",
      "pnpm add tiny; test $(stat -Lc %h node_modules/tiny/index.js) -gt 1",
      `echo ';' >> node_modules/tiny/index.js; ${NODE}`,
    );
    await offline(
      "uv",
      `uv venv -q; uv pip install -q http://${host}/${WHEEL}`,
      `rm -r .venv; uv venv -q; uv pip install --offline http://${host}/${WHEEL}; .venv/bin/python -m tiny`,
    );
    await offline(
      "cargo",
      `cargo init -q --vcs git --lib --name tiny ../dep; cd ../dep; echo 'pub const WORD: &str = "hello";' > src/lib.rs
      git add .; git -c user.name=a -c user.email=a@b commit -qm a; cd - > /dev/null; cargo init -q --vcs none --name m
      echo "tiny = { git = 'file://$PWD/../dep' }" >> Cargo.toml; cargo fetch -q; rm -rf ../dep
      echo 'fn main() { println!("{}", tiny::WORD) }' > src/main.rs`,
      "cargo run -q --offline",
    );

    await t.step("pnpm works on either side after the other", async () => {
      const cwd = dirname(world.write("turns/package.json", "{}"));
      await user("rm -r ~/.local/share/pnpm", { cwd });
      await tool("pnpm add tiny", { cwd, flags: ["--allow", host] });
      await user("pnpm remove tiny; pnpm add tiny", { cwd });
      await tool(`pnpm remove tiny; pnpm add --offline tiny; ${NODE}; test ! -e .pnpm-store`, {
        cwd,
      });
    });

    await t.step("a hidden cache stays hidden", async () => {
      const { code } = await inside("cat ~/.m2/repository/g/parent/1/*", {
        flags: ["--hide", "~/.m2"],
      });
      assert.notEqual(code, 0);
    });
  },
);

for (const label of ["linux/namespaces", "oci/runc"]) {
  const lacks = label === "oci/runc" ? needsPodman("runc") : [];
  testWith(lacks, `what a tool adds to a cache is private, and lasts, on ${label}`, async () => {
    await using world = await createWorld({ form: "packed", user: "ordinary" });
    await using _podman = label === "oci/runc" ? await startPodman(world) : undefined;
    const { user, tool } = bothSides(world, ["--substrate", label]);
    for (const name of ["repository/old", "repository/gone", "settings.xml"]) {
      world.write(`${world.home}/.m2/${name}`, "<password>old</password>");
    }
    const before = await user(CACHES.replace("~", "~/.m2"));
    await tool(
      "cd ~/.m2/repository; echo new > old; echo new > added; rm gone; test ! -e ../settings.xml",
    );
    assert.equal(await tool("cd ~/.m2/repository; echo *; cat old"), "added old\nnew\n");
    assert.equal(await user(CACHES.replace("~", "~/.m2")), before);
    // Two at once, each with a layer of its own.
    const meet = (own, other) =>
      tool(
        `: > ${own}; until [ -e ${other} ]; do sleep 0.02; done; echo 1 > ~/.m2/repository/${own}`,
      );
    await Promise.all([meet("a", "b"), meet("b", "a")]);
    if (label === "linux/namespaces") {
      assert.equal(await tool("cd ~/.m2/repository; echo *"), "a added b old\n");
    }
  });
}
