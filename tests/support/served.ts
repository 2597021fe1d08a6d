import { dial } from "../../lib/9p/address.ts";
import { Client } from "../../lib/9p/client/client.ts";
import { shellQuote } from "../../lib/base/shell_quote.ts";
import { scriptedModel } from "./scripted_model.ts";
import { createWorld, eventually } from "./world.ts";

/** A model's reply that calls one tool. */
export const call = (name, args) => ({ calls: [{ name, args }] });
export const bash = (command, more) => call("bash", { command, ...more });

export const jsonLines = (text) => text.trimEnd().split("\n").map((line) => JSON.parse(line));

/** A world with a scripted model, a running service and a 9P client on it. */
export async function servedWorld({ env, ...options } = {}) {
  const model = scriptedModel();
  const world = await createWorld({ ...options, env: { ...model.env, ...env } });
  const served = {
    model,
    world,
    client: undefined,
    /** Starts the service if it is down, and connects anew. */
    async start() {
      await served.client?.close();
      const { code, stderr } = await world.olliesrv(["start"]);
      if (code !== 0) throw new Error(stderr);
      served.client = await Client.attach(await dial({ transport: "unix", path: world.socket }));
    },
    /** The files of a session that exists. */
    at(name) {
      const read = (file, options) => served.client.readText(["s", name, file], options);
      const write = (file, text) => served.client.writeFile(["s", name, file], text);
      return {
        read,
        write,
        /** Sends a prompt, and gives the line of `wait`. */
        turn: (prompt) => write("prompt", prompt).then(() => read("wait")),
        reaches: (state) =>
          eventually(state, async () => (await read("cfg")).startsWith(`state=${state}\n`)),
        async events() {
          const { length } = await served.client.stat(["s", name, "events"]);
          using file = served.client.file(["s", name, "events"]);
          return new TextDecoder().decode(await file.read(0, { count: Number(length) }));
        },
      };
    },
    async session(name, pairs = "") {
      const cwd = shellQuote(world.workspace);
      await served.client.writeFile("s/new", `cwd=${cwd} name=${name} ${pairs}\n`);
      return served.at(name);
    },
    /** The path of the journal of the session that was made under `name`. */
    journal(name, folder = `${world.data}/sessions`) {
      return [...Deno.readDirSync(folder)].filter(({ isFile }) => isFile)
        .map((file) => `${folder}/${file.name}`)
        .find((path) => Deno.readTextFileSync(path).includes(`"name":"${name}"`));
    },
    async [Symbol.asyncDispose]() {
      await served.client?.close();
      await world[Symbol.asyncDispose]();
      await model.close();
    },
  };
  await served.start().catch(async (error) => {
    await served[Symbol.asyncDispose]();
    throw error;
  });
  return served;
}
