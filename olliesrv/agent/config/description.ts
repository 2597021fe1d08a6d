const MAX_LENGTH = 1024;

/** Flattens and truncates a skill's or a script's description to one line for the model. */
export function asDescription(text: string): string {
  return text.replace(/[\s\p{Cc}]+/gu, " ").trim().slice(0, MAX_LENGTH).toWellFormed();
}
