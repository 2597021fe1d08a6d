/** The built files on a host as users have it: systemd, cgroup v2, AppArmor and the kernel's 9P. */
import assert from "node:assert/strict";
import { testWith } from "../support/need.ts";
import { SITE_ADDRESS } from "../support/network_servers.ts";
import { scriptedModel } from "../support/scripted_model.ts";
import { bash } from "../support/served.ts";
import { assertJobDone, scriptJob } from "../support/whole_job.ts";
import { eventually } from "../support/world.ts";
import { VM_NEEDS } from "./images.ts";
import { boot, PATIENCE_MS } from "./machine.ts";

const LIMITED = "echo 'limits: { memory: 64MiB, tasks: 20 }' > ~/limited.yaml";
const HOST = `${SITE_ADDRESS}:8000`;

/** Like Ubuntu's `unshare-userns-restrict`: `unshare` has its capabilities, and what it runs has none. */
const RESTRICT_UNSHARE = `
  profile unshare /usr/bin/unshare flags=(attach_disconnected) {
    capability, mount, umount, signal, unix, network, ptrace, /** rwlkm, / r, /** px -> unprivileged,
  }
  profile unprivileged flags=(attach_disconnected) { file, signal, unix, network, ptrace, deny capability, }`;

async function shippedUnit(t, machine, kernel) {
  await using model = scriptedModel();
  await using _lent = await machine.lend(new URL(model.url).port);
  const env = Object.entries(model.env).map((pair) => pair.join("=")).join(" ");
  await machine.ok(`mkdir -p work .local/bin .config/systemd/user; git init -q work
    cp /opt/bin/olliesrv .local/bin; cp /opt/bin/olliesrv.service .config/systemd/user
    systemctl --user set-environment ${env}; systemctl --user start olliesrv
    systemd-run --user -q python3 -c 'import socket
server = socket.create_server(("${SITE_ADDRESS}", 8000))
while True:
  with server.accept()[0] as client: client.recv(9999); client.sendall(b"HTTP/1.0 200 OK\\r\\n\\r\\nhello")'`);
  const started = () =>
    eventually(
      "the service answers",
      async () => (await machine.sh("olliesrv status")).code === 0,
      PATIENCE_MS,
    );
  const ask = (flags = "") => machine.ok(`cd work; ${env} olliesrv ask ${flags} work 2>&1`);
  async function job(label) {
    await machine.ok("rm -rf work/{.git,test.py}; git init -q work");
    scriptJob(model, `curl -fsS http://${HOST}/hello`);
    const name = label.replace("/", "-");
    const told = await ask(`--allow ${HOST} --name ${name}`);
    assert.match(await machine.ok(`olliesrv read s/${name}/sandbox`), RegExp(label));
    assert.doesNotMatch(told, /not enforced:.*(memory|tasks|cpu)/);
    assertJobDone(model);
  }
  await started();

  await t.step("an agent does a whole job", () => job("linux/namespaces"));

  await t.step("sandboxes lie in the unit's own cgroup, also after a crash", async () => {
    await machine.ok("systemctl --user kill -s KILL --kill-whom=main olliesrv; sleep 3");
    await started();
    model.push(bash("cat /proc/self/cgroup"), "done");
    await ask();
    assert.match(
      model.requests.at(-1).body.messages.at(-1).content,
      /olliesrv\.service\/ollie-[\da-f]{10}$/m,
    );
  });

  await t.step(
    "when namespaces go under the running service, the broker does the job",
    async () => {
      await machine.root("sysctl kernel.unprivileged_userns_clone=0");
      await job("linux/broker");
      assert.match(await machine.ok("toolsrv doctor"), /kernel.unprivileged_userns_clone is 0/);
    },
  );
  await machine.root("sysctl kernel.unprivileged_userns_clone=1");

  await t.step("the kernel's mount serves the owner, and nobody else", async () => {
    const mount = (folder, more) =>
      `mkdir ${folder}; mount -t 9p -o trans=unix,version=9p2000${more} /tmp/ns.user.*/ollie ${folder}`;
    await machine.root(
      `useradd other; ${mount("/mnt/plain", "")}; ${mount("/mnt/own", ",dfltuid=1000")}`,
    );
    for (const folder of ["/mnt/plain", "/mnt/own"]) {
      const { stderr } = await machine.sh(`su other -c 'ls ${folder}; echo > ${folder}/s/new'`, {
        as: "root",
      });
      assert.equal(stderr.match(/Permission denied/g)?.length, 2, stderr);
    }
    model.push("first", "second");
    const output = await machine.ok(
      `cd /mnt/own/s; echo "cwd=$HOME/work name=a" > new
      echo one > a/prompt; cat a/wait >/dev/null
      { echo bogus > a/ctl; } 2>&1 || :
      timeout 60 head -n 1 a/events
      timeout 60 tail -n +1 -f ---disable-inotify a/chat | sed /second/q &
      timeout 60 cat a/events | grep -c -m 1 '"text":"two"' > ~/seen &
      sleep 3; echo two > a/prompt; wait; cat ~/seen`,
    );
    // Linux 6.12 drops the errno of every failed write on such a mount.
    assert.match(output, kernel === "6.1" ? /^.*Invalid argument\n/ : /^.*write error/);
    assert.match(output, /\n\{"type":"prompt".*\nuser: one\n[^]*first\nuser: two\n.*second\n1\n$/);
  });
  await machine.ok("systemctl --user stop olliesrv");
}

async function systemdAndAppArmor(t, machine) {
  await t.step("limits hold through a reload of systemd", async () => {
    const output = await machine.ok(`${LIMITED}; cd work
      toolsrv run --policy ~/limited.yaml sh -c 'cat /proc/self/cgroup > cgroup; until test -e go; do sleep 1; done' &
      until test -s cgroup; do kill -0 $!; sleep 1; done
      look() { (cd /sys/fs/cgroup$(cut -d: -f3 cgroup); echo $(cat memory.max pids.max)); }
      look; systemctl --user daemon-reload; sleep 2; look; touch go; wait`);
    for (const line of output.trim().split("\n")) {
      const [memory, tasks] = line.split(" ").map(Number);
      assert(memory < 128 * 1024 ** 2 && tasks < 60, output);
    }
  });

  await t.step(
    "in a unit that delegates nothing, a tool that passes the memory limit dies alone",
    async () => {
      const output = await machine.ok(`${LIMITED}; cp /opt/bin/probe work
      systemd-run --user -q --wait --pipe --working-directory=$HOME/work \\
        /opt/bin/toolsrv run --policy ~/limited.yaml sh -c './probe eat 300; echo $?; sleep 5; echo alive'`);
      assert.equal(output, "137\nalive\n");
    },
  );

  await t.step("a slow systemd is named, and asked again", async () => {
    const manager = (signal) =>
      machine.root(`systemctl kill -s ${signal} --kill-whom=main user@1000`);
    const session = async (name) =>
      JSON.stringify(
        await machine.sh(
          `cd work; OLLIE_BACKEND=replay OLLIE_MODEL=~/script.yaml olliesrv ask --policy ~/limited.yaml ${name}`,
        ),
      );
    await machine.ok(`${LIMITED}; echo 'steps: [{ text: ran }]' > script.yaml; olliesrv start`);
    await manager("STOP");
    const slow = await session("one").finally(() => manager("CONT"));
    assert.match(slow, /systemd did not answer in time/);
    assert.match(await session("two"), /"code":0/);
    await machine.ok("olliesrv stop");
  });

  await t.step(
    "where AppArmor takes the capabilities of a namespace, the broker serves",
    async () => {
      await machine.root(`echo '${RESTRICT_UNSHARE}' | apparmor_parser --replace`);
      await machine.ok(
        "unshare --user --map-current-user --keep-caps --mount --pid --fork --mount-proc true",
      );
      assert.match(
        await machine.ok("cd work; toolsrv run -- script -qc tty /dev/null 2>&1"),
        /linux\/broker.*\/dev\/pts\//s,
      );
    },
  );

  await t.step("where Yama allows no broker, doctor says so, and Landlock serves", async () => {
    await machine.root("sysctl kernel.yama.ptrace_scope=2");
    assert.match(await machine.ok("toolsrv doctor"), /CC1 \(linux\/landlock\).*ptrace_scope/s);
  });
}

for (const kernel of ["6.1", "6.12"]) {
  testWith(VM_NEEDS, `an ordinary user on Linux ${kernel}`, async (t) => {
    await using machine = await boot(kernel);
    await machine.root("sysctl kernel.yama.ptrace_scope=1");
    await shippedUnit(t, machine, kernel);
    await systemdAndAppArmor(t, machine);
  });
}
