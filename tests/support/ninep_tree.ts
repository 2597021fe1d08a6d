import { directory, dynamicDirectory } from "../../lib/9p/server/directories.ts";
import {
  growingFile,
  lineFile,
  requestFile,
  storedFile,
  textFile,
} from "../../lib/9p/server/files.ts";
import { toBytes } from "../../lib/base/bytes.ts";

/** A tree with each kind of file. `seen` lists what its handlers did. */
export function sampleTree() {
  const seen = [];
  const jobs = new Map();
  const waiters = new Set();
  let log = "";
  let note = "";
  let reads = 0;

  const nextLine = (signal) =>
    new Promise((resolve, reject) => {
      waiters.add(resolve);
      signal.addEventListener("abort", () => (waiters.delete(resolve), reject(signal.reason)));
    });

  function append(line) {
    log += line;
    for (const wake of waiters) wake(line);
    waiters.clear();
  }

  function addJob(name) {
    const job = directory({
      name: () => name,
      children: () => [textFile({ name: "name", read: () => name })],
      remove: () => jobs.delete(name),
      rename(to) {
        jobs.delete(name);
        jobs.set(name = to, job);
      },
    });
    jobs.set(name, job);
    return job;
  }

  function refuseBad(text) {
    if (text.includes("bad")) throw new Error("that is bad");
  }

  const logged = {
    length: () => log.length,
    read: (offset, count) => toBytes(log.slice(offset, offset + count)),
  };
  const root = directory({
    name: "/",
    children: [
      textFile({ name: "hello", read: () => "hello\n" }),
      textFile({ name: "count", read: () => `read ${++reads}` }),
      textFile({ name: "wait", read: nextLine }),
      textFile({
        name: "inbox",
        limit: 4 << 20,
        take: (text) => (refuseBad(text), seen.push(`took ${text}`)),
      }),
      textFile({ name: "small", limit: 4, take: (text) => seen.push(`took ${text}`) }),
      lineFile({ name: "ctl", limit: 16, onLine: (line) => (refuseBad(line), seen.push(line)) }),
      requestFile({
        name: "new",
        read: () => "template",
        check: refuseBad,
        answer: (text) => (seen.push(`made ${text}`), `id of ${text}`),
      }),
      storedFile({ name: "note", load: () => note, save: (text) => note = text }),
      growingFile({ name: "log", ...logged }),
      growingFile({ name: "events", ...logged, waitPast: (_offset, signal) => nextLine(signal) }),
      dynamicDirectory({
        name: "jobs",
        list: () => (seen.push("listed"), jobs.values()),
        lookup: (name) => jobs.get(name),
        create: addJob,
      }),
    ],
  });
  return { root, seen, append, addJob, waiters };
}
