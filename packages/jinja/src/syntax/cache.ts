import { LruCache } from '@brine/value';
import type { Program } from './ast.ts';

const MOST_CHARACTERS = 16 * 1024 * 1024;
/** What a template is charged besides its text, which bounds the number of small ones. */
const OVERHEAD = 500;

const programs = new LruCache<string, Program>(MOST_CHARACTERS);

/** `dialect` holds everything besides the text that decides how it is parsed. */
export function cachedProgram(dialect: string, text: string, parse: () => Program): Program {
  return programs.remember(`${dialect.length} ${dialect}${text}`, parse, text.length + OVERHEAD);
}
