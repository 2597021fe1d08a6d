/** Whether typed text is a shell line. A Markdown image also starts with `!`, and is none. */
export const isCommand = (text: string): boolean => /^!(?!\[)/.test(text);
