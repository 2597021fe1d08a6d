const CLASSES: Readonly<Record<string, string>> = { d: "0-9", s: "[:space:]", w: "[:alnum:]_" };
const REGEX_TOKEN = /\\.|\[\^?\]?(?:\[:\w+:\]|\\.|[^\]])*\]|\(\?:|[*+?}]\?|./gs;

const literal = (text: string): string => text.replace(/[\\.[(){*+?^$|]/g, "\\$&");

/** POSIX brackets have no escapes: `]` is literal only when first, and `-` only when last. */
function posixBracket(bracket: string): string {
  const opening = bracket.startsWith("[^") ? "[^" : "[";
  const moved = new Set<string>();
  const body = bracket.slice(opening.length, -1).replace(/\\(.)|-$/gs, (_, escaped = "-") => {
    if (!"]^-".includes(escaped)) return CLASSES[escaped] ?? (escaped === "t" ? "\t" : escaped);
    moved.add(escaped);
    return "";
  });
  const kept = (character: string) => moved.has(character) ? character : "";
  return `${opening}${kept("]")}${body}${kept("^")}${kept("-")}]`;
}

/** Translates the Perl-style pattern that models write into POSIX extended syntax, for any grep. */
export function posixPattern(pattern: string): string {
  return pattern.replace(REGEX_TOKEN, (token) => {
    if (token === "(?:") return "(";
    if (token.length === 1) return token;
    if (token.startsWith("[")) return posixBracket(token);
    // Drop the `?` of a lazy quantifier, which does not affect whether a line matches.
    if (!token.startsWith("\\")) return token.charAt(0);
    const letter = token.charAt(1);
    const members = CLASSES[letter.toLowerCase()];
    if (members) return `[${letter in CLASSES ? "" : "^"}${members}]`;
    if (letter === "t") return "\t";
    return /[\w<>]/.test(letter) ? token : literal(letter);
  });
}

/** True if `pattern` uses look-around, which rg rejects and grep would misread. */
export function looksAround(pattern: string): boolean {
  const bare = pattern.replace(REGEX_TOKEN, (token) => /^[\\[]/.test(token) ? "x" : token);
  return /\(\?<?[=!]/.test(bare);
}

/** A glob as a POSIX extended pattern, without anchors. */
export function globPattern(glob: string): string {
  let depth = 0;
  const source = glob.replace(/\\.|\*\*\/|\*\*|\[[!^]?[^\]]+\]|./gsu, (token) => {
    if (token === "**/") return "(.*/)?";
    if (token === "**") return ".*";
    if (token === "*") return "[^/]*";
    if (token === "?") return "[^/]";
    if (token === "{") return ++depth, "(";
    if (token === "}" && depth > 0) return depth--, ")";
    if (token === "," && depth > 0) return "|";
    if (token.startsWith("[") && token.length > 1) return token.replace(/^\[!/, "[^");
    return literal(token.replace(/^\\(?=.)/s, ""));
  });
  if (depth > 0) throw new Error("The pattern has a { with no }; write \\{ for the character.");
  return source;
}
