import assert from "node:assert/strict";
import { runArguments } from "./run_arguments.ts";

const PODMAN = { kind: "podman", identity: "own", nestsCgroups: false };
const DOCKER = { ...PODMAN, kind: "docker" };
const PLAN = {
  ref: "abc",
  image: "sha256:1",
  runtime: "runc",
  kernel: "host",
  user: "1000:100",
  privateNetwork: true,
  binds: [],
  scratch: { "/tmp": 4096 },
  limits: {},
  ulimits: {},
  helper: { path: "/code/deno", args: ["run", "helper.js"], env: {} },
};
const bind = (path, writable) => ({ binds: [{ source: path, target: path, writable }] });

Deno.test("both engines get a closed, labelled container that runs the helper", () => {
  const always = `--rm --pull=never --label=ollie.sandbox=abc --log-driver=none --network=none
    --cap-drop=all --security-opt=no-new-privileges --read-only --user=1000:100`.split(/\s+/);
  for (const engine of [PODMAN, DOCKER]) {
    const args = runArguments(engine, PLAN);
    assert.deepEqual(always.filter((word) => !args.includes(word)), []);
    assert.deepEqual(args.slice(-4), ["--entrypoint=/code/deno", "sha256:1", "run", "helper.js"]);
  }
});

Deno.test("each choice adds its words, to the engine that knows them", () => {
  const rows = [
    [PODMAN, {}, "--default-mounts-file=/dev/null --http-proxy=false --unsetenv-all", "--cpus"],
    [DOCKER, {}, "--runtime=runc", "--http-proxy"],
    [PODMAN, {}, "--cap-drop=all", "--cap-add"],
    [PODMAN, { kernel: "gvisor" }, "--runtime-flag=network=none", "--sysctl"],
    [DOCKER, { kernel: "gvisor" }, "--network=none", "--runtime-flag"],
    [PODMAN, { privateNetwork: false }, "--network=host", "--sysctl"],
    [{ ...PODMAN, identity: "keep-id" }, {}, "--userns=keep-id --user=1000:100", "--user=0"],
    [{ ...DOCKER, identity: "mapped-root" }, {}, "--user=0:0", "--userns"],
    [
      DOCKER,
      { limits: { memory: 9, cpu: 0.5 } },
      "--memory=9 --memory-swap=9 --cpus=0.5",
      "--userns",
    ],
  ];
  for (const [engine, change, present, absent] of rows) {
    const args = runArguments(engine, { ...PLAN, ...change });
    assert.deepEqual(present.split(" ").filter((word) => !args.includes(word)), []);
    assert.deepEqual(args.filter((word) => word.startsWith(absent)), []);
  }
});

Deno.test("the tools' user owns each temp folder", () => {
  const tmpfs = (engine) => runArguments(engine, PLAN).find((word) => word.startsWith("--tmpfs"));
  assert.match(tmpfs({ ...PODMAN, identity: "keep-id" }), /,U,/);
  assert.match(tmpfs(DOCKER), /,uid=1000,gid=100,/);
  assert.match(tmpfs({ ...DOCKER, identity: "mapped-root" }), /,uid=0,gid=0,/);
});

Deno.test("a path stays one field, or is refused", () => {
  const rows = [
    [bind("/a:b", true), '"source=/a:b","target=/a:b"'],
    [bind('/a",rw', false), '"source=/a"",rw","target=/a"",rw",readonly'],
  ];
  for (const engine of [PODMAN, DOCKER]) {
    for (const [change, fields] of rows) {
      assert(runArguments(engine, { ...PLAN, ...change }).includes(`--mount=type=bind,${fields}`));
    }
    assert.throws(() => runArguments(engine, { ...PLAN, ...bind("/a\nb") }), /control character/);
  }
});
