/** `deno task bench [NAME...]`: runs each NAME_bench.ts, one at a time. A missed target exits 1. */
import { join } from "node:path";
import { temporaryFolder } from "../support/shared.ts";

const known = [...Deno.readDirSync(import.meta.dirname)]
  .flatMap(({ name }) => /^(.*)_bench\.ts$/.exec(name)?.[1] ?? []).sort();
const unknown = Deno.args.find((name) => !known.includes(name));
if (unknown !== undefined) {
  console.error(`there is no benchmark ${unknown}; choose from: ${known.join(", ")}`);
  Deno.exit(2);
}

const shared = temporaryFolder("ollie-bench-");
try {
  for (const name of Deno.args.length > 0 ? Deno.args : known) {
    console.log(`# ${name}`);
    const { success } = await new Deno.Command(Deno.execPath(), {
      args: ["run", "-A", join(import.meta.dirname, `${name}_bench.ts`)],
      env: { OLLIE_TEST_SHARED: shared },
    }).spawn().status;
    if (!success) Deno.exitCode = 1;
  }
} finally {
  Deno.removeSync(shared, { recursive: true });
}
