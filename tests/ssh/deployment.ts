import { join } from "node:path";
import { findProgram } from "../support/need.ts";
import { namesIn } from "../support/shared.ts";
import { PLATFORM, startSshd } from "../support/sshd.ts";
import { createWorld } from "../support/world.ts";

/**
 * A world and a host that holds nothing yet. `options` are those of `startSshd`, or a function from
 * the world to them. The artifact is a short script that runs the built toolsrv, unless `whole`.
 */
export async function emptyHost(options = {}, { whole = false, padding = 0 } = {}) {
  await using stack = new AsyncDisposableStack();
  const world = stack.use(await createWorld({ form: "packed" }));
  const given = typeof options === "function" ? options(world) : options;
  const remote = stack.use(await startSshd(world, { ownCache: true, ...given }));
  const noise = Array.from(
    { length: padding / 65536 },
    () => crypto.getRandomValues(new Uint8Array(65536)).toBase64(),
  );
  const script = `#!/bin/sh\nOLLIE_CACHE_PATH=${world.cache} exec ${remote.toolsrv} "$@"\n#${
    noise.join("")
  }\n`;
  const artifact = world.write(join(world.root, "artifacts", `toolsrv-${PLATFORM}`), script);
  const env = { ...remote.env, ...!whole && { OLLIE_ARTIFACTS: join(artifact, "..") } };
  const programs = join(remote.home, ".cache/ollie/programs");
  const held = stack.move();
  return {
    world,
    remote,
    env,
    script,
    artifact,
    programs,
    kept: () => namesIn(programs),
    run: (line = "echo ran", { flags = [], env: extra } = {}) =>
      world.toolsrv([
        "run",
        "--host",
        remote.host,
        "--cwd",
        remote.workspace,
        ...flags,
        "--",
        "/bin/sh",
        "-c",
        line,
      ], { env: { ...env, ...extra } }),
    [Symbol.asyncDispose]: () => held.disposeAsync(),
  };
}

/** A folder for a remote PATH, with links to the `real` programs, and scripts for the `faked`. */
export function binFolder(world, real, faked = {}) {
  const folder = join(world.root, "bin");
  Deno.mkdirSync(folder, { recursive: true });
  for (const name of real) Deno.symlinkSync(findProgram(name), join(folder, name));
  for (const [name, body] of Object.entries(faked)) {
    world.write(join(folder, name), `#!/bin/sh\n${body}\n`, 0o755);
  }
  return folder;
}
