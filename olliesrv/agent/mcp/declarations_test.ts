import assert from "node:assert/strict";
import { portableName, portableSchema } from "./declarations.ts";

Deno.test("names become portable, and stay apart", () => {
  const names = ["a.b", "a/b", "a_b", "é", "x".repeat(70), "x".repeat(71)].map(portableName);
  assert.equal(new Set(names).size, 6);
  for (const name of names) assert.match(name, /^[\w-]{1,64}$/);
});

Deno.test("a schema loses its references and its alternatives at the top", () => {
  const { parameters, keys } = portableSchema({
    $schema: "x",
    $defs: { node: { type: "object", properties: { next: { $ref: "#/$defs/node" } } } },
    properties: { tree: { $ref: "#/$defs/node" } },
    required: ["tree", "absent"],
    oneOf: [{ properties: { $top: { type: "array" } }, required: ["$top"] }],
  });
  assert.deepEqual(parameters, {
    type: "object",
    properties: {
      tree: { type: "object", properties: { next: {} } },
      [portableName("$top")]: { type: "array", items: {} },
    },
    required: ["tree"],
  });
  assert.equal(keys.get(portableName("$top")), "$top");
});
