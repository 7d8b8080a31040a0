import { matchesGlob } from './glob.ts';
import { compileRegex } from './regex.ts';
import { RegexError } from './syntax.ts';

/** An entry of Salt's lists is the text itself, a glob, or a regular expression for the whole text. */
export function matchesExpression(text: string, expression: string): boolean {
  if (text === expression || matchesGlob(text, expression)) return true;
  try {
    return compileRegex(expression).fullMatch(text) !== undefined;
  } catch (error) {
    // A glob such as '*.example.com' is no valid regular expression.
    if (error instanceof RegexError) return false;
    throw error;
  }
}
