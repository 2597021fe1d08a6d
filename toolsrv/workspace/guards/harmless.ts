/** What a tool may leave in git's config and in a paused rebase: nothing that names a program. */
import { dirname } from "node:path";
import { followLinks } from "../../../lib/host/files/links.ts";
import { isWithin } from "../../../lib/host/files/paths.ts";
import { pointerTarget } from "../../../lib/sandbox/grants/git.ts";
import type { Setting } from "../../../lib/sandbox/grants/git_config.ts";
import { configPath } from "../../../lib/sandbox/grants/git_named.ts";
import { isUnguarded } from "./repository_walk.ts";

/** By section, the variables that are harmless with any value. `*` is any subsection. */
const HARMLESS: Record<string, string> = {
  "core": "repositoryformatversion filemode bare logallrefupdates ignorecase precomposeunicode " +
    "symlinks autocrlf eol safecrlf sparsecheckout sparsecheckoutcone quotepath longpaths abbrev " +
    "untrackedcache preloadindex compression whitespace commentchar commitgraph multipackindex",
  "extensions": "objectformat worktreeconfig refstorage relativeworktrees preciousobjects",
  "user": "name email useconfigonly",
  "author": "name email",
  "committer": "name email",
  "init": "defaultbranch",
  "branch": "autosetupmerge autosetuprebase sort",
  "branch.*": "merge rebase description vscode-merge-base gh-merge-base github-pr-owner-number " +
    "github-pr-base-branch",
  "remote.*": "fetch push tagopt mirror prune prunetags promisor partialclonefilter gh-resolved " +
    "skipdefaultupdate skipfetchall",
  "submodule": "active recurse fetchjobs",
  "submodule.*": "active branch ignore shallow fetchrecursesubmodules",
  "pull": "rebase ff",
  "push": "default autosetupremote followtags",
  "fetch": "prune prunetags parallel writecommitgraph",
  "merge": "ff conflictstyle renamelimit renames log",
  "rebase": "autosquash autostash updaterefs",
  "rerere": "enabled autoupdate",
  "diff": "algorithm renames renamelimit colormoved context mnemonicprefix noprefix",
  "commit": "gpgsign verbose cleanup",
  "tag": "gpgsign sort",
  "log": "date decorate follow",
  "status": "short branch showstash",
  "index": "version sparse",
  "feature": "manyfiles",
  "gc": "auto autodetach autopacklimit",
  "maintenance": "auto strategy",
  "pack": "threads windowmemory",
  "http": "postbuffer version",
  "worktree": "guessremote userelativepaths",
  "receive": "denynonfastforwards denydeletes",
  "lfs": "repositoryformatversion",
  "lfs.*": "access locksverify",
};
const NAMES_A_REMOTE =
  /^(remote\..+\.(push)?url|submodule\..+\.url|branch\..+\.(push)?remote|remote\.pushdefault)$/s;

/** Whether a path leads where a tool's repository would go unchecked, or means another to git. */
export function leadsAstray(path: string): boolean {
  if (/[\0\ufffd]/.test(path)) return true;
  const { real, links } = followLinks(path);
  return [real, ...links].some(isUnguarded);
}

/** Other schemes run a program of their name, and a push to a local folder runs its hooks. */
function isPlainRemote(url: string, gitFolder: string): boolean {
  if (/^[\w+.-]*::|(^|[/@])-/.test(url)) return false;
  if (/^(https?|ssh|git|git\+ssh):\/\//.test(url) || /^[^/:]+:(?!\/\/)/.test(url)) return true;
  const path = url.replace(/^file:\/\/(?=\/[^%]*$)/, "");
  return !/:\/\/|^~[^/]/.test(path) && !leadsAstray(configPath(path, dirname(gitFolder)));
}

export function isHarmless({ key, value = "" }: Setting, gitFolder: string, tree: string): boolean {
  const [first, last] = [key.indexOf("."), key.lastIndexOf(".")];
  const section = key.slice(0, first) + (first < last ? ".*" : "");
  const variables = Object.hasOwn(HARMLESS, section) ? HARMLESS[section]!.split(" ") : [];
  if (variables.includes(key.slice(last + 1)) || /^(color|advice)\./.test(key)) return true;
  if (NAMES_A_REMOTE.test(key)) return isPlainRemote(value, gitFolder);
  if (/^submodule\..+\.update$/s.test(key)) return /^(checkout|rebase|merge|none)$/.test(value);
  if (key !== "core.worktree") return false;
  // A submodule needs this. Anywhere else, the user's next checkout would write over their files.
  const { real } = followLinks(value.startsWith("/") ? value : `${gitFolder}/${value}`);
  return pointerTarget(`${real}/.git`) === gitFolder ||
    gitFolder.includes("/modules/") && isWithin(real, tree) && !real.includes("/.git");
}

const STRATEGY = "(ort|recursive|resolve|octopus|ours|subtree)";
const STEP = "pick|reword|edit|squash|fixup|break|drop|label|reset|merge|update-ref|noop|revert";

/** The files of a paused rebase or cherry-pick that can name a program, and their harmless lines. */
export const REBASE_FILES: Record<string, RegExp> = {
  // A comment may start with any sign, and git runs nothing from a line that starts with one.
  "rebase-merge/git-rebase-todo": RegExp(`^\\s*($|[!-/:-@[-\`{-~]|(${STEP}|[presfbdltmu])(\\s|$))`),
  "rebase-merge/strategy": RegExp(`^${STRATEGY}?$`),
  "sequencer/opts": RegExp(
    `^(\\[options\\]|\\tstrategy = ${STRATEGY}|\\t(?!strategy )[a-z-]+ = [^\\\\]*)?$`,
  ),
};
