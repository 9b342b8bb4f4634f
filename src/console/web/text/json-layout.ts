export interface JsonToken {
  readonly kind: 'name' | 'string' | 'literal' | 'layout';
  readonly text: string;
}

/** Deeper levels are indented no further, or the output would grow with the square of the input. */
const MAX_INDENTS = 24;
/** A megabyte of deep nesting would otherwise become fifty, which stops the tab. Beyond this it is left as it was sent. */
const MAX_LAYOUT_LENGTH = 4 * 1024 * 1024;
const TOKEN = /("[^"\\]*(?:\\.[^"\\]*)*")(\s*:)?|\{\s*\}|\[\s*\]|[{}[\],]|[^\s{}[\],"]+/g;

export function isJson(text: string): boolean {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}

/** Indents valid JSON without parsing its values, so that big integers, exponents and repeated names stay as sent. */
export function layOutJson(json: string): JsonToken[] {
  const tokens: JsonToken[] = [];
  let depth = 0;
  let layoutLength = 0;
  const newLine = (): string => `\n${'  '.repeat(Math.min(depth, MAX_INDENTS))}`;
  const layOut = (text: string): void => {
    layoutLength += text.length;
    tokens.push({ kind: 'layout', text });
  };

  for (const [text, quoted, colon] of json.matchAll(TOKEN)) {
    if (layoutLength > MAX_LAYOUT_LENGTH) return [{ kind: 'layout', text: json }];
    if (quoted) {
      tokens.push({ kind: colon ? 'name' : 'string', text: quoted });
      if (colon) layOut(': ');
    } else if (text === '{' || text === '[') {
      depth++;
      layOut(text + newLine());
    } else if (text === '}' || text === ']') {
      depth--;
      layOut(newLine() + text);
    } else if (text === ',') layOut(text + newLine());
    else if (/^[{[]/.test(text)) layOut(text.replace(/\s/g, ''));
    else tokens.push({ kind: 'literal', text });
  }
  return tokens;
}
