import { fileURLToPath } from "node:url";
import { chooseModel } from "../olliesrv/providers/choose_model.ts";
import { detectLocalServer } from "../olliesrv/providers/detect.ts";
import {
  KEY_VARIABLES,
  SETTING_VARIABLES,
  settingSources,
} from "../olliesrv/providers/shared/settings.ts";

export type Mode = "live" | "replay" | "local";

const SCRIPT = fileURLToPath(new URL("script.yaml", import.meta.url));

/** Sets this process's variables for the demo's model, and returns a line that names the model. */
export async function pickModel(mode: Mode): Promise<string> {
  const signal = new AbortController().signal;
  if (mode !== "live") {
    const found = mode === "local" && await detectLocalServer(settingSources({}), signal);
    for (const name of [...SETTING_VARIABLES, ...KEY_VARIABLES]) Deno.env.delete(name);
    const { backend, url } = found || { backend: "replay", url: undefined };
    Deno.env.set("OLLIE_BACKEND", backend);
    Deno.env.set(url ? `OLLIE_${backend.toUpperCase()}_URL` : "OLLIE_MODEL", url ?? SCRIPT);
  }
  const { choice } = await chooseModel({ from: Deno.cwd() }, {}, signal);
  if (choice.backend !== "replay") return `Model: ${choice.model} at ${choice.url}`;
  return `No model${mode === "local" ? " server was found" : " is used"}: ` +
    "the replay backend plays a script. The services, tools and sandbox are real.";
}
