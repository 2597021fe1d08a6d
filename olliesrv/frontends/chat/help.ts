import { VERBS, verbUsage } from "../../session/verbs.ts";
import { wrap } from "./layout.ts";
import { cyan } from "./style.ts";

type Entry = readonly [name: string, meaning: string];

const KEYS: readonly Entry[] = [
  ["Enter", "send; during a turn, steer it"],
  ["Ctrl-J", "start a new line; so does Alt-Enter"],
  ["Up, Down", "earlier input"],
  ["Ctrl-C", "stop the turn, or else empty the input"],
  ["y, a, n", "answer a question: yes, always in this workspace, or no"],
  ["Ctrl-O", "yes, also while you type; or allow a host that was refused"],
  ["Ctrl-D, /quit", "leave; the session and its turn go on"],
  ["!COMMAND", "run it in the sandbox"],
  ["/diff [--stat]", "what the last turn changed, or a line for each file"],
  ["/changes", "what the whole session changed"],
  ["/verbs", "the session's verbs, as /undo and /model"],
];

const table = (entries: readonly Entry[], columns: number): string[] =>
  entries.flatMap(([name, meaning]) => wrap(meaning, columns, `  ${cyan(`${name} `.padEnd(18))}`));

export const helpRows = (columns: number): string[] => table(KEYS, columns);

export const verbRows = (columns: number): string[] =>
  table([...VERBS].map(([name, { help }]) => [`/${verbUsage(name)}`, help]), columns);
