import { plain, wrap } from "./layout.ts";
import { bold, cyan, dim, italic } from "./style.ts";

const FENCE = /^\s*(`{3,}|~{3,})([^`]*)$/;
const INLINE = /`([^`]+)`|(?<!\w)\*\*([^\s*][^*]*)\*\*|(?<![\w*])\*(\w[^*]*\w)\*(?![\w*])/g;
/** How much of an unfinished line is previewed. This is more than a screen holds. */
const PREVIEW_CHARACTERS = 4000;

function inline(text: string): string {
  return text.replace(INLINE, (whole, code?: string, strong?: string, stressed?: string) => {
    // Without colour, keep the Markdown markers, which are then the only emphasis.
    if (Deno.noColor) return whole;
    return code ? cyan(code) : strong ? bold(inline(strong)) : italic(stressed!);
  });
}

/** Renders basic Markdown for a streamed reply. A line is never redrawn once it has ended. */
export class Markdown {
  #partial = "";
  #fence: string | undefined;

  /** The rows of the lines that `piece` completes. */
  push(piece: string, columns: number): string[] {
    const lines = (this.#partial + piece).split(/\r?\n/);
    this.#partial = lines.pop()!;
    return lines.flatMap((line) => {
      const rows = this.#render(line, columns);
      const [, mark, rest] = FENCE.exec(line) ?? [];
      if (this.#fence === undefined) this.#fence = mark;
      else if (mark?.startsWith(this.#fence) && rest?.trim() === "") this.#fence = undefined;
      return rows;
    });
  }

  preview(columns: number): string[] {
    return this.#partial ? this.#render(this.#partial.slice(-PREVIEW_CHARACTERS), columns) : [];
  }

  end(columns: number): string[] {
    const rows = this.#partial ? this.push("\n", columns) : [];
    this.#fence = undefined;
    return rows;
  }

  #render(source: string, columns: number): string[] {
    const line = plain(source);
    if (FENCE.test(line)) return [dim(line)];
    // Code and tables are left to the terminal's wrapping, so that they copy whole.
    if (this.#fence !== undefined) return [cyan(line)];
    if (line.startsWith("|")) return [line];
    const heading = /^#{1,6} +(.*)/.exec(line);
    if (heading) return wrap(bold(Deno.noColor ? line : inline(heading[1]!)), columns);
    const lead = /^ {0,16}([-*+] |\d{1,3}[.)] |> )?/.exec(line)![0];
    const mark = lead.replace(/[-*+]/, "•").replace(">", dim("│"));
    return wrap(inline(line.slice(lead.length)), columns, mark);
  }
}
