import type { ProviderVariables } from "./keys.ts";
import type { Model } from "./model.ts";
import type { Sources } from "./settings.ts";

/** Which model a session talks to. It holds no secret, so it can be journaled. */
export interface ModelChoice {
  readonly backend: string;
  readonly model: string;
  readonly url?: string;
}

export interface WantedModel {
  readonly backend?: string;
  readonly model?: string;
  readonly url?: string;
  /** Where a relative file name starts. */
  readonly from: string;
}

export interface ListedModel {
  readonly name: string;
  readonly contextSize?: number;
  /** Absent when the server does not tell. */
  readonly callsTools?: boolean;
}

export interface Backend {
  /** Absent when it needs no server. */
  readonly variables?: ProviderVariables;
  /** Fills in the URL and the default model. Throws `UserError`. */
  choose(wanted: WantedModel, sources: Sources, signal: AbortSignal): Promise<ModelChoice>;
  open(choice: ModelChoice, sources: Sources): Model;
  list(choice: ModelChoice, sources: Sources, signal: AbortSignal): Promise<ListedModel[]>;
}
