import { UsageError } from "../lib/base/errors.ts";

export interface Target {
  readonly name: string;
  /** The value of `deno compile --target`. */
  readonly triple: string;
  /** The npm package that holds the official Deno for this target. */
  readonly denoPackage: string;
}

export const TARGETS: readonly Target[] = [
  {
    name: "linux-x86_64",
    triple: "x86_64-unknown-linux-gnu",
    denoPackage: "@deno/linux-x64-glibc",
  },
  {
    name: "linux-aarch64",
    triple: "aarch64-unknown-linux-gnu",
    denoPackage: "@deno/linux-arm64-glibc",
  },
  { name: "darwin-x86_64", triple: "x86_64-apple-darwin", denoPackage: "@deno/darwin-x64" },
  { name: "darwin-aarch64", triple: "aarch64-apple-darwin", denoPackage: "@deno/darwin-arm64" },
];

export const HOST_TARGET = `${Deno.build.os}-${Deno.build.arch}`;

export function targetNamed(name: string): Target {
  const target = TARGETS.find((target) => target.name === name);
  if (target) return target;
  const names = TARGETS.map((target) => target.name).join(", ");
  throw new UsageError(`there is no target ${name}; the targets are ${names}`);
}
