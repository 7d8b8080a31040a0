/** A line of YAML that may still hold Jinja, with the lines that are indented below it. */
export interface Entry {
  /** Empty for a list's item that is no mapping. */
  key: string;
  value: string;
  isItem: boolean;
  line: number;
  below: Entry[];
}

/** Stands for whatever a template prints. It is no word, so a name that holds it is never taken for one. */
const PRINTED = '§';
const JINJA_OPENING = /\{[{%#]/g;
const CLOSINGS: Record<string, string> = { '{{': '}}', '{%': '%}', '{#': '#}' };
/** Tags whose body becomes a variable, and is no part of the file's own YAML. */
const CAPTURE = /^\{%[-+]?\s*(end)?(?:load(?:_\w+)?|set(?![^%]*=))\b/;
const LINE = /^(\s*)(-\s+)?(?:("[^"]*"|'[^']*'|[^\s#].*?):(?:\s+|$))?(.*)$/;

const lineEndsOf = (text: string): string => text.replace(/[^\n]+/g, '');
const unquoted = (text: string): string => text.replace(/^(["'])(.*)\1$/, '$2');

/** Parts a template into its tags and the text around them. Both keep every line where it was. */
export function splitJinja(template: string): { text: string; code: string } {
  const parts = { text: '', code: '' };
  let captures = 0;
  let at = 0;
  const takeText = (end: number): void => {
    const plain = template.slice(at, end);
    parts.text += captures > 0 ? lineEndsOf(plain) : plain;
    parts.code += lineEndsOf(plain);
  };
  for (const { index, 0: opening } of template.matchAll(JINJA_OPENING)) {
    if (index < at) continue;
    const closing = template.indexOf(CLOSINGS[opening] ?? '', index + 2);
    if (closing === -1) break;
    takeText(index);
    at = closing + 2;
    const tag = template.slice(index, at);
    const capture = CAPTURE.exec(tag);
    if (capture) captures = Math.max(0, captures + (capture[1] ? -1 : 1));
    parts.text += (opening === '{{' && captures === 0 ? PRINTED : '') + lineEndsOf(tag);
    parts.code += opening === '{#' ? lineEndsOf(tag) : tag;
  }
  takeText(template.length);
  return parts;
}

/** Reads by indentation alone, so that both branches of an `if` are seen, and no text is refused. */
export function outlineOf(text: string): Entry[] {
  const top: Entry[] = [];
  const open: { indent: number; entry: Entry }[] = [];
  let blockIndent = Number.POSITIVE_INFINITY;
  for (const [index, line] of text.split('\n').entries()) {
    const [, spaces = '', dash = '', key = '', rest = ''] = LINE.exec(line.trimEnd()) ?? [];
    const value = rest.replace(/(^|\s)#.*/, '').trim();
    if ((!key && !dash && (value === '' || value === PRINTED)) || spaces.length > blockIndent) continue;
    blockIndent = /^[|>][-+\d]*$/.test(value) ? spaces.length + dash.length : Number.POSITIVE_INFINITY;
    // A list may stand as far left as its key.
    const indent = spaces.length + (dash ? 0.5 : 0);
    while ((open.at(-1)?.indent ?? -1) >= indent) open.pop();
    const entry = { key: unquoted(key), value: unquoted(value), isItem: dash !== '', line: index + 1, below: [] };
    (open.at(-1)?.entry.below ?? top).push(entry);
    open.push({ indent, entry });
  }
  return top;
}
