/** What a broker must get right besides refusing: each call that it makes acts as the tool's own would. */
import assert from "node:assert/strict";
import { join } from "node:path";
import { exists } from "../../lib/host/files/probes.ts";
import { bothSides } from "../support/both_sides.ts";
import { programs, testWith } from "../support/need.ts";
import { processesWith, uniqueSleep } from "../support/processes.ts";
import { bash, servedWorld } from "../support/served.ts";
import { createWorld, eventually } from "../support/world.ts";

const BROKER = ["--substrate", "linux/broker"];
const python = (code) => `/usr/bin/python3 - <<'END'\n${code.replace(/^ {4}/gm, "")}\nEND`;

/** Each prints the same inside as outside. */
const WORK = {
  "process pools, managers and shared memory": python(`
    import multiprocessing as m, multiprocessing.shared_memory as s
    print(m.Pool(2).map(abs, [-1, -2]), m.Manager().list([1]))
    block = s.SharedMemory(create=True, size=9); block.buf[0] = 7
    again = s.SharedMemory(block.name); print(again.buf[0]); block.unlink()`),
  "a terminal of a tool's own": `script -qec 'test -t 0 && echo tty > /dev/tty' /dev/null; ` +
    python(`
    import os
    for _ in range(20):
        master, slave = os.openpty()
        os.write(os.open(os.ttyname(slave), os.O_RDWR | os.O_NOCTTY), b"x"); print(os.read(master, 1)); os.close(master)`),
  "servers on any address, and a port that was only tried": python(`
    import socket as s
    for family, at, to in [(s.AF_INET, "", "localhost"), (s.AF_INET, "127.0.0.5", "127.0.0.5")]:
        with s.socket(family) as trial: trial.bind((at, 0)); port = trial.getsockname()[1]
        with s.socket(family) as server:
            server.bind((at, port)); server.listen(); server.listen(9)
            s.create_connection((to, port)).sendall(b"x"); print(server.accept()[0].recv(1))
        print(s.socket().connect_ex((to, port)))
    print(s.if_nametoindex("lo"), s.if_nameindex()[0])`),
  "Unix sockets keep their names, and a blocked connect lets others work": python(`
    import os, socket as s, tempfile, threading
    for name in ["relative", os.path.abspath("absolute"), tempfile.mktemp()]:
        server = s.socket(s.AF_UNIX); server.bind(name); server.listen(0)
        clients = [threading.Thread(target=s.socket(s.AF_UNIX).connect, args=[name]) for _ in range(4)]
        for client in clients: client.start()
        print(server.getsockname() == name, len([(open("file", "w"), server.accept()) for _ in clients]))
        server.close(); print(s.socket(s.AF_UNIX).connect_ex(name)); os.unlink(name)`),
  "a socket that is named through /proc, and a process that asks not to be traced": python(`
    import ctypes, os, socket as s
    ctypes.CDLL(None).prctl(4, 0); os.dup2(os.open(".", os.O_RDONLY), 99)
    s.socket(s.AF_UNIX).bind("/proc/self/fd/99/socket"); print(os.listdir())`),
  "a named pipe waits for its reader, and a signal ends the wait":
    `mkfifo pipe; (echo sent > pipe) & sleep 0.1; : > other; cat pipe; wait; ` + python(`
    import os, signal, sys
    signal.signal(signal.SIGALRM, lambda *_: sys.exit(print("interrupted")))
    signal.setitimer(signal.ITIMER_REAL, 0.1); os.open("pipe", os.O_WRONLY)`),
  "paths that mean the caller":
    "{ echo a > /dev/stdout; echo b >> /dev/fd/1; ln -s /dev/stdout out; echo c >> out; } > log; cat log; touch /dev/null",
  "a file that was just written can be run":
    "for n in $(seq 100); do cp /bin/true t; ./t; rm t; done; echo ran",
  "files with no name, and folders deeper than a path can say": python(`
    import os
    fd = os.open(".", os.O_TMPFILE | os.O_WRONLY, 0o666); os.fchmod(os.memfd_create("m"), 0o400)
    os.link(f"/proc/self/fd/{fd}", "named", src_dir_fd=fd); print(oct(os.stat("named").st_mode))
    for _ in range(30): os.mkdir("d" * 200); os.chdir("d" * 200)
    open("deep", "w"); print(os.listdir())`) + "\nrm -r d*",
  "tools act on each other":
    "sleep 9 & renice -n 5 $! >/dev/null; prlimit -p $! --nofile=9; taskset -p 1 $! >/dev/null; ps -o ni= $!; kill $!",
  "Java finds temp space": `echo 'class T { public static void main(String[] a) throws Exception {
      var file = java.nio.file.Files.createTempFile("a", "b").toFile(); System.out.println(file.delete());
      try (var server = new java.net.ServerSocket(0)) { new java.net.Socket("localhost", server.getLocalPort()); }
    } }' > T.java; java T.java`,
};

const NEEDS = [
  programs("git", "java", "script", "renice", "taskset"),
  !exists("/usr/bin/python3") && "needs /usr/bin/python3",
];

testWith(NEEDS, "under a broker, calls act as they do outside", async (t) => {
  await using world = await createWorld({ form: "packed", user: "ordinary" });
  const calls = world.write(
    "file_calls.py",
    Deno.readTextFileSync(join(import.meta.dirname, "file_calls.py")),
  );
  const work = { ...WORK, "6,000 random file calls": `/usr/bin/python3 ${calls} 40` };
  for (const [index, [name, script]] of Object.entries(work).entries()) {
    await t.step(name, async () => {
      const words = (
        side,
      ) => ["bash", "-ec", `mkdir ${side}${index}; cd ${side}${index}; ${script}`];
      const outside = await world.runCommand(words("out"));
      assert(outside.code === 0 && outside.stdout, outside.stderr);
      const inside = await world.toolsrv(["run", ...BROKER, "--", ...words("in")]);
      assert.equal(inside.code, 0, inside.stderr);
      assert.deepEqual(inside.stdout.split("\n"), outside.stdout.split("\n"));
    });
  }
});

testWith(NEEDS, "a repository that a tool makes is guarded from its next command", async () => {
  await using served = await servedWorld({ form: "packed", user: "ordinary" });
  const { model, world } = served;
  model.push(
    bash("git init -q && echo made"),
    bash("echo x > .git/hooks/a; echo x > .git/commondir; mv .git b"),
    "done",
  );
  assert.equal((await world.olliesrv(["ask", ...BROKER, "work"])).code, 0);
  const [made, refused] = model.requests.at(-1).body.messages.filter(({ role }) => role === "tool");
  assert.match(made.content, /^made/);
  assert.equal(refused.content.match(/: Permission denied/g)?.length, 3, refused.content);
});

testWith(
  NEEDS,
  "with its broker gone a tool changes nothing, and a crash leaves nothing",
  async () => {
    await using world = await createWorld({ form: "packed", user: "ordinary" });
    const mark = uniqueSleep();
    const script =
      `echo $TMPDIR $(ps -o ppid= $PPID) > started; until test -e go; do sleep 0.01; done
    { true > made; chmod 600 started; mkdir folder; } 2>&-; exec sleep ${mark}`;
    const toolsrv = world.spawn("toolsrv", ["run", ...BROKER, "--", "bash", "-c", script]);
    const [temp, broker] = (await eventually("it has started", () => world.read("started"))).split(
      /\s/,
    );
    // A stopped toolsrv cannot kill the tool, which so outlives its broker.
    toolsrv.kill("SIGSTOP");
    Deno.kill(Number(broker), "SIGKILL");
    await eventually(
      "the broker is gone",
      () => /State:\s+Z/.test(world.read(`/proc/${broker}/status`)),
    );
    const mode = Deno.statSync(join(world.workspace, "started")).mode;
    world.write("go", "");
    await eventually(
      "it has tried",
      () => world.runCommand(["pgrep", "-fx", `sleep ${mark}`]).then(({ code }) => code === 0),
    );
    assert.deepEqual([...Deno.readDirSync(world.workspace)].map(({ name }) => name).sort(), [
      "go",
      "started",
    ]);
    assert.equal(Deno.statSync(join(world.workspace, "started")).mode, mode);
    toolsrv.kill("SIGKILL");
    await toolsrv.output();
    assert(exists(temp));
    await world.toolsrv(["run", "true"]);
    assert.deepEqual([processesWith(mark), exists(temp)], [[], false]);
  },
);

testWith(programs("git", "tmux"), "a day's work goes on around the broker", async (t) => {
  await using world = await createWorld({ form: "packed", user: "ordinary" });
  const { user, tool, inside } = bothSides(world, BROKER);
  await user("git init -q; sleep 0.05");

  await t.step("the user's own change to git's config stays", async () => {
    const running = inside(": > started; until test -e go; do sleep 0.01; done");
    await user("until test -e started; do sleep 0.01; done; git config core.editor vim; : > go");
    assert.doesNotMatch((await running).stderr, /put back/);
    assert.equal(await user("git config core.editor"), "vim\n");
  });

  await t.step("tmux starts, and a write to /tmp is told of TMPDIR", async () => {
    await tool("SHELL=/bin/sh tmux new -d sleep 9; tmux ls");
    assert.match(
      (await inside("echo > /tmp/ollie-absent")).stderr,
      /for a temporary file, use \$TMPDIR/,
    );
  });

  await t.step("a package's program on PATH runs", async () => {
    await user(`mkdir -p ~/t/node_modules/{.bin,p}; cd ~/t/node_modules
      echo 'echo ran' > p/run; chmod +x p/run; ln -s ../p/run .bin`);
    const env = { PATH: `${world.home}/t/node_modules/.bin:/usr/bin:/bin` };
    assert.equal(await tool("run", { env }), "ran\n");
  });

  await t.step("an accepted hide names the file that stays readable", async () => {
    const { stderr } = await inside("true", { flags: ["--hide", "go", "--accept", "hide"] });
    assert.match(stderr, /hide: \S+\/go lies in a writable tree, so tools can still read it/);
  });
});
