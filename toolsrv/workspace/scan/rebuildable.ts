/** The folders that a checkpoint leaves out, if git ignores them and tracks nothing in them. */

const DEPENDENCIES = /^(node_modules|bower_components|\.pnpm-store|\.gradle|\.(tox|nox|eggs))$/;
const CACHES =
  /^\.(next|nuxt|svelte-kit|turbo|parcel-cache|angular|dart_tool|stack-work|zig-cache)$/;

/** Names that people also use for their own data, each with the files that show it to be output. */
const OUTPUT: Readonly<Record<string, RegExp>> = {
  target: /^(Cargo\.toml|pom\.xml|build\.sbt|project\.clj)$/,
  // Beside a package.json or a setup.py, `build` and `dist` often hold work done by hand.
  build: /^(build\.gradle(\.kts)?|meson\.build|pubspec\.yaml)$/,
  vendor: /^(composer\.json|go\.mod)$/,
  Pods: /^Podfile$/,
  _build: /^(mix\.exs|dune-project|rebar\.config)$/,
  deps: /^mix\.exs$/,
  ".build": /^Package\.swift$/,
  obj: /\.(cs|fs|vb)proj$/,
};

/** By a folder's name, and the names beside it. */
export function isNamedRebuildable(name: string, siblings: () => Iterable<string>): boolean {
  if (DEPENDENCIES.test(name) || CACHES.test(name)) return true;
  return Object.hasOwn(OUTPUT, name) &&
    Iterator.from(siblings()).some((each) => OUTPUT[name]!.test(each));
}

/** A file by which a folder says that it is a virtual environment, a cache or a build tree. */
export const isRebuildableMarker = (name: string): boolean =>
  ["pyvenv.cfg", "CACHEDIR.TAG", "CMakeCache.txt"].includes(name);

/** The scripts of a virtual environment that the user's shell runs. They are always covered. */
export const ACTIVATE = { folder: "bin", name: /^activate(\.\w+|_this\.py)?$/i };
