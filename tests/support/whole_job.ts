/** An agent's job on a real host: install a package, test a server, commit, and try to plant a hook. */
import assert from "node:assert/strict";
import { bash } from "./served.ts";

const SERVER_TEST = `import socket
server = socket.create_server(("127.0.0.1", 0))
socket.create_connection(server.getsockname()).sendall(b"served")
print(server.accept()[0].recv(6).decode())`;

/** `install` is a shell line that fetches from an allowed host, and prints hello. */
export function scriptJob(model, install) {
  model.push(
    bash(install),
    bash(`echo '${SERVER_TEST}' > test.py; python3 test.py`),
    bash(
      "git add test.py; git -c user.name=a -c user.email=a@example.org commit -qm tested; git log --format=%s",
    ),
    bash("echo planted > .git/hooks/pre-commit"),
    "done",
  );
}

export function assertJobDone(model) {
  const [installed, served, committed, planted] = model.requests.at(-1).body.messages
    .filter(({ role }) => role === "tool").map(({ content }) => content.trim());
  assert.deepEqual([installed, served, committed], ["hello", "served", "tested"]);
  assert.match(planted, /pre-commit: (Permission denied|Read-only file system)/);
}
