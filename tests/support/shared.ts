import { join, resolve } from "node:path";
import { attempt } from "../../lib/base/errors.ts";

export const CHECKOUT = resolve(import.meta.dirname, "../..");

/** A temporary folder with a short, real path, since sockets go in it. */
export function temporaryFolder(prefix) {
  const folder = Deno.realPathSync(Deno.makeTempDirSync({ dir: "/tmp", prefix }));
  Deno.chmodSync(folder, 0o755);
  return folder;
}

let ownFolder;

/** Lasts for one test run: tests/run.ts makes it, and a bare `deno test` gets one for each file. */
export function sharedFolder() {
  const named = Deno.env.get("OLLIE_TEST_SHARED");
  if (named) return named;
  if (!ownFolder) {
    ownFolder = temporaryFolder("ollie-tests-");
    addEventListener("unload", () => Deno.removeSync(ownFolder, { recursive: true }));
  }
  return ownFolder;
}

/** The shared folder `name`, filled by `fill` for the first test of the run that asks. */
export async function sharedFixture(name, fill) {
  const folder = join(sharedFolder(), name);
  using lock = await Deno.open(`${folder}.lock`, { write: true, create: true });
  await lock.lock(true);
  if ((await lock.stat()).size === 0) {
    await Deno.remove(folder, { recursive: true }).catch(() => {});
    await Deno.mkdir(folder, { mode: 0o755 });
    await fill(folder);
    await lock.write(new Uint8Array(1));
  }
  return folder;
}

/** Runs a set-up command, and fails with its output. */
export async function mustRun(program, args, options = {}) {
  const { success, stdout, stderr } = await new Deno.Command(program, { args, ...options })
    .output();
  const text = (bytes) => new TextDecoder().decode(bytes);
  if (!success) throw new Error(`${program} ${args.join(" ")}:\n${text(stdout)}${text(stderr)}`);
  return text(stdout);
}

/** For `testWith`: tests download the runtime of `deno compile` only when told to. */
export function compiledForm() {
  return !Deno.env.get("DENORT_BIN") && Deno.env.get("OLLIE_TEST_COMPILE") !== "1" &&
    "needs the runtime of deno compile: set DENORT_BIN, or OLLIE_TEST_COMPILE=1 to download it";
}

/** The folder of this run's `olliesrv` and `toolsrv` files in `form`: packed or compiled. */
export function builtFiles(form) {
  return sharedFixture(
    `dist-${form}`,
    (folder) =>
      mustRun(Deno.execPath(), ["task", "build", "--form", form, "--out", folder], {
        cwd: CHECKOUT,
      }),
  );
}

/** Copies what running from source needs, and the tests, into `folder`. */
export function copyCheckout(folder) {
  const parts = ["deno.json", "deno.lock", "lib", "olliesrv", "toolsrv", "tests"];
  return mustRun("cp", ["-R", ...parts, folder], { cwd: CHECKOUT });
}

/** The sorted names in a folder, and none for a missing one. */
export const namesIn = (folder) =>
  attempt(() => [...Deno.readDirSync(folder)].map(({ name }) => name).sort()) ?? [];
