const MAX_LENGTH = 1024;

/** A skill's or a script's description as the model gets it: one bounded line. */
export function asDescription(text: string): string {
  return text.replace(/[\s\p{Cc}]+/gu, " ").trim().slice(0, MAX_LENGTH).toWellFormed();
}
