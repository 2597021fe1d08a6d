import type { Anthropic } from "@anthropic-ai/sdk";
import type { OpenAI } from "openai";
import type * as z from "zod";
import { attempt } from "../../../../lib/base/errors.ts";
import { VERSION } from "../../../../lib/base/version.ts";
import { isRecord } from "../../../../lib/tools/arguments.ts";
import { type Endpoint, Failure, reportedFailure, responseFailure } from "./errors.ts";
import { wireJson } from "../request_body.ts";

function keyHeaders({ key, dialect }: Endpoint): Record<string, string> {
  if (dialect !== "anthropic") return key ? { authorization: `Bearer ${key.value}` } : {};
  return { "anthropic-version": "2023-06-01", ...key && { "x-api-key": key.value } };
}

/** Every request leaves through here: only our headers, no redirects, and a refusal is thrown. */
export async function send(
  endpoint: Endpoint,
  url: string | URL | Request,
  init: RequestInit,
): Promise<Response> {
  const headers = {
    "content-type": "application/json",
    "user-agent": `ollie/${VERSION}`,
    ...keyHeaders(endpoint),
  };
  const response = await fetch(url, { ...init, headers, redirect: "manual" });
  if (response.ok) return response;
  throw await responseFailure(response);
}

type SdkFetch = (url: string | URL | Request, init?: RequestInit) => Promise<Response>;

/** Each request brings its own way out, so that one client serves every session and key. */
const sdkFetch: SdkFetch = (url, init) => (init as { via: SdkFetch }).via(url, init);

async function newSdkClient(dialect: Endpoint["dialect"]): Promise<Anthropic | OpenAI> {
  // The SDKs have no option against reading these, and throw when they are malformed.
  Deno.env.delete("OPENAI_CUSTOM_HEADERS");
  Deno.env.delete("ANTHROPIC_CUSTOM_HEADERS");
  const options = {
    apiKey: "replaced by send",
    // Every request gives its whole URL.
    baseURL: "http://unused.invalid",
    maxRetries: 0,
    // The longest that a timer can be: `retrying` has the real timeouts.
    timeout: 2 ** 31 - 1,
    logLevel: "off",
    fetch: sdkFetch,
  } as const;
  return dialect === "anthropic"
    ? new (await import("@anthropic-ai/sdk")).Anthropic(options)
    : new (await import("openai")).OpenAI(options);
}

const sdkClients = new Map<Endpoint["dialect"], ReturnType<typeof newSdkClient>>();

/** Posts through the provider's SDK, and gives the raw stream. */
export async function post(
  endpoint: Endpoint,
  path: string,
  body: unknown,
  signal: AbortSignal,
): Promise<Response> {
  const { dialect } = endpoint;
  if (!sdkClients.has(dialect)) sdkClients.set(dialect, newSdkClient(dialect));
  const client = await sdkClients.get(dialect)!;
  // An SDK fills its headers from variables that were meant for other programs, and keeps only
  // part of an error's body.
  let refusal: unknown;
  const via: SdkFetch = (url, { method, body } = {}) =>
    send(endpoint, url, { method, body, signal }).catch((error) => Promise.reject(refusal = error));
  const options = {
    body: wireJson(body),
    headers: { "content-type": "application/json" },
    stream: true,
    fetchOptions: { via } as object,
  };
  return await client.post(endpoint.url + path, options).asResponse()
    .catch((error: unknown) => Promise.reject(refusal ?? error));
}

/** One event of a stream. Throws the error that it reports, or that it is not of `format`. */
export function parseEvent<Event>(json: string, schema: z.ZodType<Event>, format: string): Event {
  const value = attempt((): unknown => JSON.parse(json));
  if (isRecord(value) && (value.error || value.object === "error" || value.type === "error")) {
    throw reportedFailure(value);
  }
  const event = schema.safeParse(value);
  if (event.success) return event.data;
  throw new Failure(`the reply is not ${format} JSON: ${json}`);
}

export function isWebPage(response: Response): boolean {
  return /^text\/html/i.test(response.headers.get("content-type") ?? "");
}

/** Why a stream had no proper end. Its type is judged last, since some servers mislabel a good one. */
export function unfinished(response: Response): Failure {
  return isWebPage(response)
    ? new Failure("a web page, not a model's reply", { status: response.status, webPage: true })
    : new Failure("the reply ended before it was complete");
}

export function withheld(): Failure {
  return new Failure("its content filter withheld the reply", { status: 200 });
}
