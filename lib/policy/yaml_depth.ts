import { CST, Lexer, Parser } from "yaml";
import { MAX_DEPTH } from "../host/files/user_file.ts";

/** The line where `text` nests too deeply. Call it before parsing, which is slow on such text. */
export function tooDeepAt(text: string): number | undefined {
  const parser = new Parser();
  for (const lexeme of new Lexer().lex(text)) {
    Array.from(parser.next(lexeme));
    if (parser.stack.filter(CST.isCollection).length > MAX_DEPTH) {
      return text.slice(0, parser.offset).split("\n").length;
    }
  }
}
