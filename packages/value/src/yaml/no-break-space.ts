import { ParseError } from '../diagnostics.ts';

// Text pasted from a web page may have no-break spaces, which look like YAML's spaces and are text.
const CAUSE = 'a no-break space, U+00A0, which YAML does not read as a space';

export const DISGUISED_ENTRY = `this is ${CAUSE}; type a space in its place, or put the text in quotes`;

/** Where such a space makes `text` look like indentation, `- item` or `key: value`, or else -1. */
export function disguisedEntryAt(text: string): number {
  if (!text.includes('\xa0')) return -1;
  return /^(?:-|\S+:)?(?=\xa0)/.exec(text)?.[0].length ?? -1;
}

/** Names such a space near an error as its likely cause. */
export function blameNoBreakSpace(error: ParseError, text: string): ParseError {
  const nearby = text.split('\n', error.position.line).slice(-2);
  if (error.problem === DISGUISED_ENTRY || !nearby.some((row) => row.includes('\xa0'))) return error;
  return new ParseError(`${error.problem} (this line or the one before has ${CAUSE})`, text, error.offset);
}
