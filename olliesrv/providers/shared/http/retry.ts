import { setTimeout as sleep } from "node:timers/promises";
import { UserError } from "../../../../lib/base/errors.ts";
import { describeFailure, type Endpoint, explain, Failure, failureOf, mayPass } from "./errors.ts";
import type { Completion, Model, ModelEvent, ModelRequest } from "../model.ts";
import { findSetting, isLocalUrl, type Sources } from "../settings.ts";

export interface Attempt {
  readonly signal: AbortSignal;
  emit(event: ModelEvent): void;
  /** Call when the reply advances. Keep-alive comments do not count. */
  progressed(): void;
}

/** One try at a request, in one wire format. Throws `Failure`. */
export type Adapter = (request: ModelRequest, attempt: Attempt) => Promise<Completion>;

export interface Patience {
  readonly firstTokenMs: number;
  readonly idleMs: number;
  /** The first pause. Each later one is twice as long. */
  readonly backoffMs: number;
}

const MAX_ATTEMPTS = 6;
/** A server that is not there seldom turns up, and the user is waiting to hear of it. */
const MAX_ATTEMPTS_UNREACHABLE = 3;
const MAX_PAUSE_MS = 15 * 60_000;

export function patienceFor(url: string, sources: Sources): Patience {
  const setting = findSetting(sources, "OLLIE_MODEL_TIMEOUT");
  if (setting) {
    const ms = Number(setting.value) * 1000;
    if (ms > 0 && ms <= 86_400_000) return { firstTokenMs: ms, idleMs: ms, backoffMs: 500 };
    throw new UserError(`${setting.origin} must be a number of seconds, above 0 and up to 86400`);
  }
  // A local server may load its model and read a long prompt on a CPU before it says anything.
  return isLocalUrl(url)
    ? { firstTokenMs: 1_800_000, idleMs: 600_000, backoffMs: 500 }
    : { firstTokenMs: 300_000, idleMs: 120_000, backoffMs: 1000 };
}

async function watched(
  run: (signal: AbortSignal, progressed: () => void) => Promise<Completion>,
  patience: Patience,
  signal: AbortSignal,
): Promise<Completion> {
  const watchdog = new AbortController();
  const arm = (ms: number) =>
    setTimeout(() => {
      watchdog.abort(new Failure(`silent for ${ms / 1000} s (OLLIE_MODEL_TIMEOUT sets the limit)`));
    }, ms);
  let timer = arm(patience.firstTokenMs);
  try {
    return await run(AbortSignal.any([signal, watchdog.signal]), () => {
      clearTimeout(timer);
      timer = arm(patience.idleMs);
    });
  } catch (error) {
    throw watchdog.signal.aborted ? watchdog.signal.reason : error;
  } finally {
    clearTimeout(timer);
  }
}

/** Gives an adapter timeouts, visible retries and errors that name the fix. */
export function retrying(adapter: Adapter, endpoint: Endpoint, patience: Patience): Model {
  return {
    async complete(request, emit, signal) {
      for (let attempts = 1;; attempts++) {
        signal.throwIfAborted();
        try {
          return await watched(
            (signal, progressed) => adapter(request, { signal, emit, progressed }),
            patience,
            signal,
          );
        } catch (error) {
          signal.throwIfAborted();
          const failure = failureOf(error);
          const { retryAfterMs, unreachable } = failure.facts;
          const backoff = patience.backoffMs * 2 ** (attempts - 1) * (0.75 + Math.random() / 2);
          const delayMs = Math.round(retryAfterMs ?? backoff);
          const limit = unreachable ? MAX_ATTEMPTS_UNREACHABLE : MAX_ATTEMPTS;
          if (!mayPass(failure) || attempts >= limit || delayMs > MAX_PAUSE_MS) {
            throw explain(failure, endpoint);
          }
          emit({ type: "retry", reason: describeFailure(failure, endpoint), delayMs });
          await sleep(delayMs, undefined, { signal }).catch(() => signal.throwIfAborted());
        }
      }
    },
  };
}
