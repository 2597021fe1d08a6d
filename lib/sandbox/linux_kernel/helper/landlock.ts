import { checked, libc } from "../../../host/ffi/libc.ts";
import { LANDLOCK_CREATE_RULESET, syscall } from "../../../host/ffi/libc_linux.ts";
import type { LandlockGrant, LandlockRuleset } from "../plan/helper_plan.ts";
import { FILE_ONLY } from "../plan/landlock_abi.ts";
import { openExactly } from "../plan/open_path.ts";

const ADD_RULE = 445;
const RESTRICT_SELF = 446;
const RULE = { PATH_BENEATH: 1, NET_PORT: 2 };

const struct = (...fields: number[]): BigUint64Array<ArrayBuffer> =>
  new BigUint64Array(fields.map(BigInt));

function addGrant(ruleset: number, grant: LandlockGrant, handled: number): void {
  using opened = openExactly(grant.path);
  if (!opened && grant.optional) return;
  if (!opened) throw new Error(`${grant.path} vanished during set-up`);
  const { isDirectory } = Deno.statSync(opened.handle);
  const rights = grant.rights & handled & (isDirectory ? ~0 : FILE_ONLY);
  if (rights === 0) return;
  const rule = struct(rights, opened.fd);
  checked(syscall(ADD_RULE, ruleset, RULE.PATH_BENEATH, rule), `granting ${grant.path}`);
}

export function applyLandlock(plan: LandlockRuleset): void {
  // An older kernel takes the longer structure as long as the fields that it lacks are zero.
  const handled = struct(plan.fileRights, plan.networkRights, plan.scopes);
  const ruleset = checked(
    syscall(LANDLOCK_CREATE_RULESET, handled, handled.byteLength),
    "starting Landlock",
  );
  for (const grant of plan.grants) addGrant(ruleset, grant, plan.fileRights);
  for (const { port, rights } of plan.ports) {
    checked(
      syscall(ADD_RULE, ruleset, RULE.NET_PORT, struct(rights, port)),
      `granting port ${port}`,
    );
  }
  checked(syscall(RESTRICT_SELF, ruleset), "applying Landlock");
  libc().close(ruleset);
}
