import { join } from "node:path";

export function findProgram(name) {
  const folders = [...(Deno.env.get("PATH") ?? "").split(":"), "/usr/sbin", "/sbin"];
  return folders.map((folder) => join(folder, name)).find((path) => {
    try {
      return Deno.statSync(path).isFile;
    } catch {
      return false;
    }
  });
}

/** For `testWith`: why a test that runs these programs cannot run here, if it cannot. */
export function programs(...names) {
  const missing = names.filter((name) => !findProgram(name));
  return missing.length > 0 && `needs ${missing.join(", ")} on PATH`;
}

/**
 * A test that skips when any of `lacks` is a reason, and shows that reason.
 * Under OLLIE_TEST_STRICT=1 it fails instead.
 */
export function testWith(lacks, name, body) {
  const reason = [lacks].flat().filter(Boolean).join("; ");
  if (!reason) return Deno.test(name, body);
  if (Deno.env.get("OLLIE_TEST_STRICT") !== "1") {
    return Deno.test.ignore(`${name} (skipped: ${reason})`, body);
  }
  Deno.test(name, () => {
    throw new Error(`OLLIE_TEST_STRICT=1 forbids this skip: ${reason}`);
  });
}

/**
 * A step that skips when `lack` is a reason, and shows that reason. It is for what no package can
 * supply, such as cgroups or another system, so OLLIE_TEST_STRICT=1 allows it.
 */
export function stepWith(t, lack, name, fn) {
  return t.step({ name: lack ? `${name} (skipped: ${lack})` : name, ignore: Boolean(lack), fn });
}
