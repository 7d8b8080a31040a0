export { matchesExpression } from './expression.ts';
export { compileRegex, escapeRegex, type Match, type Regex } from './regex.ts';
export { RegexError, type RegexFlags } from './syntax.ts';
