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

/**
 * Sends a GET, or a POST of `body` as JSON. Throws `Failure` unless the status is 2xx. Redirects are
 * not followed, so that the key reaches no other server.
 */
export async function send(
  endpoint: Endpoint,
  path: string,
  body: unknown,
  signal: AbortSignal,
): Promise<Response> {
  const response = await fetch(endpoint.url + path, {
    ...body !== undefined && { method: "POST", body: wireJson(body) },
    headers: {
      "content-type": "application/json",
      "user-agent": `ollie/${VERSION}`,
      ...keyHeaders(endpoint),
    },
    redirect: "manual",
    signal,
  });
  if (response.ok) return response;
  throw await responseFailure(response);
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
