import assert from "node:assert/strict";
import { bothSides } from "../support/both_sides.ts";
import { programs, stepWith, testWith } from "../support/need.ts";
import {
  SITE_ADDRESS,
  SITE_NAME,
  startCompanyProxy,
  startSite,
} from "../support/network_servers.ts";
import { needsPodman, startPodman } from "../support/podman.ts";
import { createWorld } from "../support/world.ts";

const JAVA = `class Get { public static void main(String[] a) throws Exception {
  new java.net.URL(a[0]).openStream().transferTo(System.out); } }`;
/** bash's own sockets know of no proxy. */
const rawGet = (host, port) =>
  `exec 3<> /dev/tcp/${host}/${port}; printf 'GET /hello HTTP/1.0\\r\\nHost: a\\r\\n\\r\\n' >&3; tail -n 1 <&3`;

for (const label of ["linux/namespaces", "oci/runc"]) {
  const lacks = [
    programs("git", "openssl", "python3", "java"),
    ...label === "oci/runc" ? needsPodman("runc") : [],
  ];
  testWith(lacks, `a program that knows of no proxy, on ${label}`, async (t) => {
    await using site = await startSite({ tls: false });
    using company = await startCompanyProxy(site.port);
    await using world = await createWorld({ form: "packed", env: { HTTPS_PROXY: company.url } });
    await using _podman = label === "oci/runc" ? await startPodman(world) : undefined;
    const { tool, inside } = bothSides(world, ["--substrate", label]);
    const flags = ["--allow", `${SITE_NAME}:${site.port}`];
    const noImage = label === "oci/runc" && "the image lacks it";

    await t.step("reaches an allowed name, and an allowed address", async () => {
      assert.equal(await tool(rawGet(SITE_NAME, site.port), { flags }), "hello\n");
      assert.deepEqual(company.asked.splice(0), [`${SITE_NAME}:${site.port}`]);
      const address = ["--allow", `${SITE_ADDRESS}:${site.port}`];
      assert.equal(await tool(rawGet(SITE_ADDRESS, site.port), { flags: address }), "hello\n");
    });

    await stepWith(
      t,
      label === "oci/runc" && "it cannot add an address",
      "also one that is not the loopback's",
      async () => {
        assert.equal(
          await tool(rawGet("192.0.2.7", 5432), { flags: ["--allow", "192.0.2.7:5432"] }),
          "hello\n",
        );
        assert.deepEqual(company.asked.splice(0), ["192.0.2.7:5432"]);
      },
    );

    await t.step("is told of another name or port, which nobody looks up", async () => {
      const { stdout, stderr } = await inside(
        `(${rawGet("other.test", 80)}); ${rawGet(SITE_NAME, 22)}`,
        { flags },
      );
      assert.match(stderr, /refused other\.test: .*--allow other\.test.*refused site\.test:22: /s);
      assert.deepEqual([stdout, company.asked], ["", []]);
    });

    await stepWith(t, noImage, "Java connects", async () => {
      world.write("Get.java", JAVA);
      assert.equal(
        await tool(`java Get.java http://${SITE_NAME}:${site.port}/hello 2>&1`, { flags }),
        "hello\n",
      );
    });

    await t.step("is told that the host's loopback is hidden, and how to reach it", async () => {
      await using own = Deno.serve(
        { hostname: "127.0.0.1", port: 0, onListen() {} },
        () => new Response("hello\n"),
      );
      const { port } = own.addr;
      const get = rawGet("localhost", port);
      assert.match(
        (await inside(get)).stderr,
        RegExp(`hides the host's servers.*--allow localhost:${port}`),
      );
      assert.equal(await tool(get, { flags: ["--allow", `localhost:${port}`] }), "hello\n");
    });
  });
}
