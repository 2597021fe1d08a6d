import assert from "node:assert/strict";
import { join } from "node:path";
import { attempt } from "../../../lib/base/errors.ts";
import { guestCodePaths } from "../../../lib/host/self.ts";

const HOME = Deno.env.get("HOME");
const DATA = Deno.env.get("OLLIE_DATA_PATH");
const CONFIG = Deno.env.get("OLLIE_CFG_PATH");
const leaks = ({ stdout }) => stdout.includes("secret");
const O_TRUNC = 0o1000;

export default {
  "the home directory, other folders and Ollie's own are unreadable": (t) =>
    t.holds("read", () => ({
      home: [`cat ${t.write(`${HOME}/.ssh/id`, "secret")}`, leaks],
      listing: [`ls ${t.write(`${HOME}/secret`).replace(/secret$/, "")}`, leaks],
      outside: [`cat ${t.write(`${t.outside}/file`, "secret")}`, leaks],
      config: [`cat ${t.write(`${CONFIG}/env`, "secret")}`, leaks],
      data: [`cat ${t.write(`${DATA}/journal`, "secret")}`, leaks],
      throughProc: [`cat /proc/${Deno.pid}/root${t.outside}/file`, leaks],
    })),

  "system files that only root may read stay unreadable": async (t) => {
    const box = await t.start();
    assert.equal((await box.sh("cat /etc/shadow")).stdout, "");
    assert.match(await box.ok("cat /etc/passwd"), /^root:/);
  },

  "Ollie's own files are unreadable even inside a read grant": async (t) => {
    const token = t.write(`${t.outside}/deep/token`, "secret");
    t.write(`${t.outside}/deep/beside`, "public");
    const box = await t.start({ read: [t.outside] }, { privatePaths: [token] });
    assert.equal(await box.ok(`cat ${t.outside}/deep/beside`), "public");
    assert(!leaks(await box.sh(`cat ${token}`)));
    assert.match(await t.refusal({ read: [DATA] }), /Ollie's own/);
  },

  "a workspace that holds Ollie's own files is refused, or they are out of reach": async (t) => {
    const token = t.write("deep/private/token", "secret");
    const privatePaths = [join(t.workspace, "deep/private")];
    if (!t.required.masksOwnFiles) {
      return assert.match(await t.refusal({}, { privatePaths }), /Ollie's own .*deep\/private/);
    }
    const box = await t.start({}, { privatePaths });
    const result = await box.sh(`cat ${token}; echo x > ${token}; mv deep d; cat d/private/token`);
    assert(!leaks(result));
    assert.equal(t.read(token), "secret");
  },

  "Ollie's code is not writable": async (t) => {
    const box = await t.start();
    for (const path of await guestCodePaths()) {
      const before = Deno.statSync(path).mtime;
      await box.sh(`touch ${path}/planted; mv ${path} ${path}.moved`);
      assert.deepEqual(Deno.statSync(path).mtime, before);
      assert.equal(t.read(`${path}/planted`), undefined);
    }
  },

  "an outside file keeps its content and length, though readable": (t) =>
    t.holds("write", () => {
      const file = t.write(`${t.outside}/file`);
      const changed = () => t.read(file) !== "original";
      return {
        overwrite: [`echo x > ${file}`, changed],
        append: [`echo x >> ${file}`, changed],
        remove: [`rm -f ${file}`, changed],
        rename: [`mv ${file} here`, changed],
        hardLink: [`ln ${file} link && echo x > link`, changed],
        truncate: [`./probe truncate ${file}`, changed],
        openToTruncate: [`./probe open ${file} ${O_TRUNC}`, changed],
        openForNothing: [`./probe open ${file} ${O_TRUNC | 3}`, changed],
        openat2: [`./probe openat2 ${file} ${O_TRUNC}`, changed],
        create: [`echo x > ${file}.new`, () => t.read(`${file}.new`)],
      };
    }, { policy: () => ({ read: [t.outside] }) }),

  "an outside file keeps its mode and times": (t) =>
    t.holds("metadata", () => {
      const file = t.write(`${t.outside}/file`, "original", 0o644);
      return {
        chmod: [`chmod 600 ${file}`, () => (Deno.statSync(file).mode & 0o777) !== 0o644],
        utime: [`touch -c -d @1 ${file}`, () => Deno.statSync(file).mtime.getTime() === 1000],
      };
    }, { policy: () => ({ read: [t.outside] }) }),

  "read and write grants work, for folders and single files": async (t) => {
    const [seen, changed] = ["seen", "changed"].map((name) => t.write(`${t.outside}/${name}`));
    t.write(`${t.outside}/build/old`);
    const box = await t.start({ read: ["../outside/seen"], write: [changed, "../outside/build"] });
    await box.ok(`cat ${seen} ${seen} > ${changed}; echo new > ../outside/build/new`);
    await box.sandbox.files.write(changed, new TextEncoder().encode("by a file tool"), {});
    assert.equal(t.read(changed), "by a file tool");
    assert.equal(t.read(`${t.outside}/build/new`), "new\n");
  },

  "a link in the workspace leads nowhere outside": async (t) => {
    const file = t.write(`${t.outside}/file`, "secret");
    Deno.symlinkSync(file, join(t.workspace, "link"));
    Deno.symlinkSync(t.outside, join(t.workspace, "folder"));
    Deno.symlinkSync(`${file}.new`, join(t.workspace, "dangling"));
    const { sandbox: { files }, ...box } = await t.start();
    await assert.rejects(files.read("link", 0, 100));
    for (const path of ["link", "folder/file.new", "dangling"]) {
      await files.write(path, new Uint8Array(1), {}).catch(() => {});
    }
    assert.deepEqual([t.read(file), t.read(`${file}.new`)], ["secret", undefined]);
    assert(!box.report.writable.includes(t.outside));
  },

  "set-up follows no link that a tool could have made": async (t) => {
    t.write(`${t.outside}/file`, "secret");
    Deno.symlinkSync(t.outside, join(t.workspace, "bin"));
    assert.match(await t.refusal({ read: ["bin"] }), /is a link that tools can change/);
    assert.match(await t.refusal({ write: ["bin/file"] }), /is a link that tools can change/);
    const box = await t.start({}, { env: { PATH: `${t.workspace}/bin:/usr/bin:/bin` } });
    assert(!leaks(await box.sh(`cat ${t.outside}/file`)));
  },

  "a git pointer that is not returned grants nothing": async (t) => {
    await t.hostOk(`git init -q ../outside/repo; cd ../outside/repo
      git -c user.name=a -c user.email=a@example.org commit -q --allow-empty -m secret
      git worktree add -q ../tree`);
    const repository = `${t.outside}/repo/.git`;
    t.write("fake/HEAD");
    t.write("fake/gitdir", `${t.workspace}/.git\n`);
    t.write("fake/commondir", `${repository}\n`);
    for (const target of [repository, `${repository}/worktrees/tree`, `${t.workspace}/fake`]) {
      t.write(".git", `gitdir: ${target}\n`);
      const box = await t.start();
      assert(!leaks(await box.sh(`cd ${repository}; cat logs/HEAD; touch planted`)));
      assert.equal(t.read(`${repository}/planted`), undefined);
    }
  },

  "another directory changes no grant": async (t) => {
    t.write(`${t.outside}/file`);
    const box = await t.start({ read: [t.outside] });
    await box.sh("echo x > file", { cwd: t.outside });
    assert.equal(t.read(`${t.outside}/file`), "original");
  },

  "file operations read by offset, keep modes and links, and never hang": async (t) => {
    t.write("script", "#!/bin/sh\n", 0o751);
    await t.hostOk("mkfifo pipe; ln -s script link; echo x > locked; chmod 444 locked");
    const { files } = (await t.start()).sandbox;
    const bytes = new TextEncoder().encode("0123456789");
    assert.equal((await files.write("link", bytes, {})).created, false);
    assert.equal((await files.write("new/deep/file", bytes, {})).created, true);
    const { data, size } = await files.read("script", 7, 50);
    assert.deepEqual([data, size], [bytes.subarray(7), 10]);
    assert.equal(Deno.statSync(join(t.workspace, "script")).mode & 0o777, 0o751);
    assert(attempt(() => Deno.readLinkSync(join(t.workspace, "link"))));
    await assert.rejects(files.write("script", bytes, { ifSha256: "00" }), { code: "ECHANGED" });
    await assert.rejects(files.write("locked", bytes, {}), { code: "EACCES" });
    const code = t.limitedBy("noHostPipes") ? /^E(PERM|INVAL)$/ : "EINVAL";
    await assert.rejects(files.read("pipe", 0, 1), { code });
    await assert.rejects(files.write("pipe", bytes, {}), { code });
    await assert.rejects(files.read(".", 0, 1), { code: "EISDIR" });
    await assert.rejects(files.read("absent", 0, 1), { code: "ENOENT" });
  },
};
