import { param } from '@brine/sdk';
import { compileRegex, escapeRegex } from '@brine/value/regex';
import { backupSuffixParam } from '../../shared/sources/params.ts';
import { linesOf, type Rewrite } from './edit.ts';

export const commentParams = {
  regex: param.text('A regular expression that matches the start of the line, without the comment character.'),
  char: param.text('What starts a comment.').default('#'),
  backup: backupSuffixParam,
};

interface Toggle extends Rewrite {
  /** Whether a line is in the form that this rewrite gives. */
  isDone(text: string): boolean;
}

export const withoutLeading = (text: string, characters: string): string => {
  let start = 0;
  while (start < text.length && characters.includes(text.charAt(start))) start++;
  return text.slice(start);
};

export function togglingComment(regex: string, char: string, comment: boolean): Toggle {
  const [, flags = '', bare = ''] = /^(\(\?[aimsux]+\))?\^*(.*)$/s.exec(regex) ?? [];
  const after = (prefix: string, line: string): boolean =>
    compileRegex(`${flags}${prefix}(?:${bare})`).match(line) !== undefined;
  const mark = escapeRegex(char);
  const isComment = (line: string): boolean => line.trimStart().startsWith(char.trimEnd());
  const toggle = (line: string): string => {
    if (comment) return !isComment(line) && after('', line) ? char + line : line;
    return after(`${mark}\\s*`, line) ? withoutLeading(line, char) : line;
  };
  const done = (line: string): boolean =>
    comment ? after(`.*?${mark}\\s*`, line) : !isComment(line) && after('[ \\t]*', line);
  return { apply: (text) => linesOf(text).map(toggle).join(''), isDone: (text) => linesOf(text).some(done) };
}
