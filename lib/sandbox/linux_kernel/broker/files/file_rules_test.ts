import assert from "node:assert/strict";
import * as fc from "fast-check";
import { encodePath } from "../calls/bytes.ts";
import { FileRules } from "./file_rules.ts";

const rules = new FileRules([
  { path: "/work", kind: "brokered" },
  { path: "/work/.git/hooks", kind: "closed" },
  { path: "/work/caf\u00e9/Secret", kind: "closed" },
  { path: "/work/vendor", kind: "closed" },
  { path: "/work/vendor/mine", kind: "brokered" },
  { path: "/notes.txt", kind: "brokered" },
  { path: "/tmp/own", kind: "direct" },
]);

Deno.test("a path may change, be named and be moved only as its trees allow", () => {
  const table = {
    "/work/src/a": "change name move",
    "/work/.git/index": "change name move",
    "/work/.git/hooks2": "change name move",
    "/work/vendor/mine/a": "change name move",
    "/tmp/own/a": "change name move",
    "/work/.git": "change name",
    "/work/.GIT": "change name",
    "/work/cafe\u0301": "change name",
    "/work": "change",
    "/notes.txt": "change",
    "/work/vendor/mine": "change",
    "/work/.git/hooks": "",
    "/work/.git/hooks/pre-commit": "",
    "/work/.git/hooks (deleted)": "",
    "/work/.Git/HOOKS/pre-commit": "",
    "/work/.git/hoo\u212as": "",
    "/work/.git/hook\u017f": "",
    "/work/.g\u200cit/hooks": "",
    "/work/CAFE\u0301/secret": "",
    "/work/vendor/MINE/a": "",
    "/WORK/a": "",
    "/workshop": "",
    "/": "",
    "pipe:[7]": "",
  };
  for (const [text, expected] of Object.entries(table)) {
    const path = encodePath(text);
    const may = {
      change: rules.mayChange(path),
      name: rules.mayName(path),
      move: rules.mayMove(path),
    };
    assert.equal(Object.keys(may).filter((key) => may[key]).join(" "), expected, text);
  }
});

Deno.test("no bytes below a closed folder make a path writable, and none beside it close one", () => {
  fc.assert(fc.property(fc.uint8Array({ min: 1 }), (bytes) => {
    const tail = String.fromCharCode(...bytes);
    assert(!rules.mayChange(`/work/.git/hooks/${tail}`));
    assert(!rules.mayChange(`${encodePath("/work/caf\u00e9/Secret")}/${tail}`));
    assert(rules.mayChange(`/work/src/${tail}`));
  }));
});
