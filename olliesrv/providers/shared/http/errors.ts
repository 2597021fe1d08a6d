import * as z from "zod";
import { attempt, messageOf } from "../../../../lib/base/errors.ts";
import type { Credential } from "../keys.ts";
import { ModelError } from "../model.ts";

export interface Endpoint extends Credential {
  readonly url: string;
  /** Set when the server takes Anthropic's headers, and not OpenAI's. */
  readonly dialect?: "anthropic";
}

interface FailureFacts {
  /** Absent when the server gave no verdict: the connection or the stream broke. */
  readonly status?: number;
  /** The provider's own code and type. */
  readonly code?: string;
  readonly retryAfterMs?: number;
  readonly unreachable?: boolean;
  /** Something other than a model server answered. */
  readonly webPage?: boolean;
}

/** One attempt failed. Adapters report the facts; this file judges and words them. */
export class Failure extends Error {
  constructor(message: string, readonly facts: FailureFacts = {}) {
    super(message);
  }
}

const OVERFLOW = new RegExp(
  "prompt is too long|context_length_exceeded|maximum context length|maximum prompt length|" +
    "exceeds? the (available )?context (size|window|length)|exceed_context_size|" +
    "input token count.*exceeds|input is too long|exceed context limit",
  "i",
);
const QUOTA =
  /insufficient[_ ](quota|balance|credits)|credit balance|billing_hard_limit|out of credits/i;
const BAD_KEY = /invalid[_ ]api[_ ]key|incorrect api key|api key not valid|authentication_error/i;

const optionalText = z.string().optional().catch(undefined);
const errorSchema = z.object({
  message: optionalText,
  detail: optionalText,
  type: optionalText,
  code: z.union([z.string(), z.number()]).optional().catch(undefined),
});

/** The failure that a server's JSON describes, as `{error: {...}}`, `{error: "..."}` or bare. */
export function reportedFailure(body: unknown, facts: FailureFacts = {}): Failure {
  const first: unknown = Array.isArray(body) ? body[0] : body;
  const inner = first instanceof Object && "error" in first ? first.error : first;
  const { message, detail, type, code } = errorSchema.safeParse(inner).data ?? {};
  const text = message ?? detail ?? (typeof inner === "string" ? inner : JSON.stringify(inner));
  const invalid = /^invalid_(request_error|prompt|image)/.test(`${type}`) ? 400 : undefined;
  const status = facts.status ?? (/^[45]\d\d$/.test(String(code)) ? Number(code) : invalid);
  return new Failure(text, { ...facts, status, code: `${code ?? ""} ${type ?? ""}` });
}

export function retryAfterMs(headers: Headers | undefined, now = Date.now()): number | undefined {
  const value = headers?.get("retry-after")?.trim();
  if (!value) return undefined;
  const delay = /^[\d.]+$/.test(value) ? Number(value) * 1000 : Date.parse(value) - now;
  return Number.isNaN(delay) ? undefined : Math.max(0, delay);
}

export async function responseFailure(response: Response): Promise<Failure> {
  const text = await response.text().catch(() => "");
  return reportedFailure(attempt((): unknown => JSON.parse(text)) ?? text, {
    status: response.status,
    retryAfterMs: retryAfterMs(response.headers),
  });
}

export function failureOf(error: unknown): Failure {
  if (error instanceof Failure) return error;
  if (error instanceof Error && error.cause) return failureOf(error.cause);
  const message = messageOf(error).replace(/^error sending request.*?\): /, "");
  return new Failure(message, { unreachable: /\(Connect\)|connect error|dns error/.test(message) });
}

export function kindOf({ message, facts: { status, code } }: Failure): ModelError["kind"] {
  const words = `${code} ${message}`;
  if (status === 402 || QUOTA.test(words)) return "quota";
  if (status === 401 || status === 403 || BAD_KEY.test(words)) return "auth";
  return status === 413 || OVERFLOW.test(words) ? "overflow" : "other";
}

/** llama.cpp reports its missing flag as a 500. */
const NO_TOOLS = /does not support tools|--jinja|--enable-auto-tool-choice/;

export function mayPass(failure: Failure): boolean {
  if (kindOf(failure) !== "other" || NO_TOOLS.test(failure.message)) return false;
  const { status } = failure.facts;
  return status === undefined || status >= 500 || [408, 409, 429].includes(status);
}

/** What happened, in one bounded line. Servers echo keys, so the key is struck out. */
export function describeFailure({ message, facts }: Failure, { url, key }: Endpoint): string {
  const safe = key ? message.replaceAll(key.value, "[key]") : message;
  const words = safe.replace(/\s+/g, " ").trim().slice(0, 500).replace(/\.$/, "").toWellFormed();
  if (facts.unreachable) return `cannot reach ${url}: ${words}`;
  const verdict = facts.status === undefined ? "failed" : `answered ${facts.status}`;
  return `${url} ${verdict}${words && `: ${words}`}`;
}

function remedy(failure: Failure, endpoint: Endpoint): string {
  const kind = kindOf(failure);
  const { status = 0, unreachable } = failure.facts;
  if (kind === "auth") return endpoint.advice;
  if (kind === "quota") return "The account's quota is used up; add credit, or use another model.";
  if (kind === "overflow") {
    return "The conversation does not fit the model's context; clear it, or use a larger context.";
  }
  if (failure.facts.webPage) return "Check the URL: a model server's usually ends in /v1.";
  if (unreachable) return "Start the server, or correct its URL.";
  if (NO_TOOLS.test(failure.message)) return "Use a model and a server that can call tools.";
  if (status >= 300 && status < 400) return "Redirects are not followed; set the final URL.";
  if (status === 404) return "Check the model's name and the URL.";
  if (mayPass(failure)) return "Try again later, or check the server.";
  return "Check the model's name and the session's settings.";
}

export function explain(failure: Failure, endpoint: Endpoint): ModelError {
  const message = `${describeFailure(failure, endpoint)}. ${remedy(failure, endpoint)}`;
  return new ModelError(kindOf(failure), message);
}
