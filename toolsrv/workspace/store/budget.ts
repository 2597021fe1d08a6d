import { parseOrThrow } from "../../../lib/base/schemas.ts";
import { readEnvFile } from "../../../lib/host/files/env_file.ts";
import { sizeSchema } from "../../../lib/policy/schema.ts";

const VARIABLE = "OLLIE_STORAGE_BUDGET";
const DEFAULT_BYTES = 10 * 1024 ** 3;
/** A checkpoint must fit twice, for a turn that changes everything, with room to spare. */
const CHECKPOINT_SHARE = 0.4;

/** How much checkpoints, private homes and kept output may take together. */
export function storageBudget(): number {
  const text = Deno.env.get(VARIABLE) || readEnvFile()[VARIABLE];
  return text ? parseOrThrow(sizeSchema(1), text, `${VARIABLE}=${text}`) : DEFAULT_BYTES;
}

/** How much of one tree a checkpoint covers. */
export const checkpointBudget = (): number => Math.floor(storageBudget() * CHECKPOINT_SHARE);
