import { type Args, ArgumentError, param } from '@brine/sdk';
import { str, type Value } from '@brine/value';
import { compileRegex, type Regex, type RegexFlags } from '@brine/value/regex';
import type { TextFile } from '../../shared/fs/text.ts';
import { backupSuffixParam, showChangesParam } from '../../shared/sources/params.ts';
import { type Rewrite, terminated } from './edit.ts';

/** The values of Python's `re` flags. */
const FLAG_BITS = new Map(
  Object.entries({ I: 2, IGNORECASE: 2, L: 4, LOCALE: 4, M: 8, MULTILINE: 8, S: 16, DOTALL: 16 }).concat(
    Object.entries({ U: 32, UNICODE: 32, X: 64, VERBOSE: 64, A: 256, ASCII: 256 }),
  ),
);

function readFlags(value: Value): RegexFlags {
  let bits = 0;
  for (const flag of Array.isArray(value) ? value : [value]) {
    const bit = typeof flag === 'number' ? flag : FLAG_BITS.get(str(flag).toUpperCase());
    if (bit === undefined) throw new ArgumentError(`must name flags of Python's re module, not '${str(flag)}'`);
    bits |= bit;
  }
  return { ignoreCase: !!(bits & 2), multiline: !!(bits & 8), dotAll: !!(bits & 16), verbose: !!(bits & 64) };
}

export const flagsParam = param
  .custom('list or integer', "Flags of Python's `re`, such as `IGNORECASE`. Default: `MULTILINE`.", readFlags)
  .default({ multiline: true });
export const bufsizeParam = param.ignored('The file is read whole.');
export const ignoreMissingParam = param.flag('A missing file is no error.').default(false);
export const patternParam = param.text('A Python regular expression.');

export const replaceParams = {
  pattern: patternParam,
  repl: param.text('The replacement, in which `\\1` and `\\g<name>` stand for groups.'),
  count: param.int('The most matches to replace. 0 is all.').default(0),
  flags: flagsParam,
  bufsize: bufsizeParam,
  append_if_not_found: param.flag('Add a line at the end if nothing matches.').default(false),
  prepend_if_not_found: param.flag('Add a line at the start if nothing matches.').default(false),
  not_found_content: param.text('The line to add. Default: `repl`.').optional(),
  backup: backupSuffixParam,
};

export const replaceOptions = {
  show_changes: showChangesParam,
  ignore_if_missing: ignoreMissingParam,
  backslash_literal: param.flag('A backslash in `repl` is just a backslash.').default(false),
};

/** Salt matches bytes, so to it `\w` and letter case are matters of ASCII. */
const filePattern = (pattern: string, flags: RegexFlags): Regex => compileRegex(pattern, { ...flags, ascii: true });

/** Whoever names a carriage return is dealing with line ends, and must see them. */
const namesCarriageReturn = (text: string): boolean => /\r|(?<!\\)(\\\\)*\\(r|x0d|015)/i.test(text);

export function searchText(file: TextFile, pattern: string, flags: RegexFlags): boolean {
  return filePattern(pattern, flags).search(namesCarriageReturn(pattern) ? file.raw : file.text) !== undefined;
}

export function replacing(args: Args<typeof replaceParams> & { backslash_literal: boolean }): Rewrite {
  const { pattern, repl, append_if_not_found: append, prepend_if_not_found: prepend } = args;
  if (append && prepend) throw new ArgumentError('Only one of append and prepend_if_not_found is permitted');
  const regex = filePattern(pattern, args.flags);
  return {
    verbatim: namesCarriageReturn(pattern) || (!args.backslash_literal && namesCarriageReturn(repl)),
    apply(text) {
      const result = regex.substitute(text, args.backslash_literal ? () => repl : repl, args.count);
      if (result.count > 0 || !(append || prepend)) return result.text;
      const line = `${args.not_found_content ?? repl}\n`;
      const fold = (subject: string): string => (args.flags.ignoreCase ? subject.toLowerCase() : subject);
      const present = fold(`\n${text.replaceAll('\r\n', '\n')}\n`).includes(fold(`\n${line}`));
      if (present) return text;
      return prepend ? line + text : terminated(text) + line;
    },
  };
}
