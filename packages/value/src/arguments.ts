import { ParseError } from './diagnostics.ts';
import { asTransmitted } from './plain.ts';
import { Dict, isDict, type Value } from './value.ts';
import { parseYaml } from './yaml/parse.ts';
import { resolvePlain } from './yaml/schema.ts';

export interface ParsedArguments {
  args: Value[];
  kwargs: Dict;
}

const KEYWORD = /^((?!\p{Nd})[\p{L}\p{N}_][\p{L}\p{N}_.-]*)=(?!=)(.*)$/su;
/** Text that YAML can only read as one unquoted scalar. */
const SIMPLE = /^[\w/.+~][\w/.+~*@=,-]*$/;

/** YAML would swallow blanks, document markers and the `!` that negates a command, join `1_000` into a number, and fold line breaks. */
function isVerbatim(text: string): boolean {
  const trimmed = text.trim();
  return (
    /^(?:---|\.\.\.)?$|^\d*_[\d_]*$/.test(trimmed) || /[\t\r\n]/.test(text) || text === '|' || /^ *!( |$)/.test(text)
  );
}

/** One command-line value, as Salt reads it: a YAML scalar, or a list or mapping in brackets. The rest stays text. */
export function parseArgument(text: string): Value {
  if (text === 'None') return null;
  if (isVerbatim(text)) return text;
  if (SIMPLE.test(text)) return resolvePlain(text);
  let value: Value;
  try {
    value = parseYaml(text);
  } catch (error) {
    if (error instanceof ParseError) return text;
    throw error;
  }
  if (isDict(value)) return text.startsWith('{') ? asTransmitted(value) : text;
  if (Array.isArray(value)) return text.startsWith('[') ? asTransmitted(value) : text;
  if (value instanceof Uint8Array) return text;
  // What YAML takes for a comment is part of the text.
  return text.includes('#') && (value === null || typeof value === 'string') ? text : value;
}

/** Splits words into positional and `key=value` arguments. The values of the keys in `noParse` stay text. */
export function parseArguments(
  words: readonly string[],
  { noParse = [] }: { noParse?: readonly string[] } = {},
): ParsedArguments {
  const args: Value[] = [];
  const kwargs = new Dict();
  for (const word of words) {
    const [, key, rest = ''] = KEYWORD.exec(word) ?? [];
    // A word of several lines is a script or a file's content, even if it starts with an assignment.
    const text = rest.replace(/\n$/, '');
    if (key === undefined || text.includes('\n')) args.push(parseArgument(word));
    else kwargs.set(key, noParse.includes(key) ? text : parseArgument(text));
  }
  return { args, kwargs };
}
