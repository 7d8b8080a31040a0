import { parseArgs } from 'node:util';
import { readSaltfile } from '@brine/config';
import { parseDuration } from '@brine/runtime';
import { BrineError, didYouMean, str, truthy } from '@brine/value';

/** The command line is wrong. */
export class UsageError extends BrineError {}

/** The command has done all that was asked, such as printing its help. */
export class Finished extends BrineError {}

export interface Flag {
  /** Every spelling, and behind them the name of the value if it takes one: `-b --batch --batch-size SIZE`. */
  readonly names: string;
  readonly doc: string;
  /** Why the flag cannot be used. Salt has it, and to pass over it would do something else than was asked. */
  readonly refused?: string;
  /** It may be given several times, and its values are a list. */
  readonly repeats?: true;
}

/** By the name that a Saltfile uses. */
export type Flags = Record<string, Flag>;

/** A flag whose `names` end in a capitalised word takes a value. */
type ValueOf<Names> = Names extends `${string} ${infer Rest}`
  ? ValueOf<Rest>
  : Names extends `-${string}`
    ? boolean
    : string;
export type Given<F extends Flags> = {
  [Name in keyof F]?: F[Name] extends { repeats: true } ? string[] : ValueOf<F[Name]['names']>;
};

export interface Command<F extends Flags> {
  name: string;
  usage: string;
  flags: F;
}

const spellings = ({ names }: Flag): string[] => names.split(' ').filter((word) => word.startsWith('-'));
export const takesValue = ({ names }: Flag): boolean => / [^-]\S*$/.test(names);

function help({ name, usage, flags }: Command<Flags>): string {
  const rows = Object.values(flags).flatMap(({ names, doc, refused }) => {
    const shown = `  ${names.replaceAll(' -', ', -')}`;
    return refused ? [] : [shown.length < 30 ? shown.padEnd(32) + doc : `${shown}\n${' '.repeat(32)}${doc}`];
  });
  return `Usage: ${name} ${usage}\n\nOptions:\n${rows.join('\n')}`;
}

/** As in Salt, a long flag may be cut short where that leaves no doubt. */
function expand(word: string, owners: Map<string, string>): string {
  const [typed = '', ...value] = word.split('=');
  if (!typed.startsWith('--') || owners.has(typed)) return word;
  const fitting = [...owners.keys()].filter((spelling) => spelling.startsWith(typed));
  return new Set(fitting.map((spelling) => owners.get(spelling))).size === 1 ? [fitting[0], ...value].join('=') : word;
}

/** Reads the command line over the Saltfile's defaults. Flags may stand anywhere before `--`. */
export function readCommandLine<F extends Flags>(
  command: Command<F>,
  words: string[],
): { given: Given<F>; positionals: string[] } {
  const { flags } = command;
  // For shell completion.
  if (words[0] === '--list-flags') {
    throw new Finished(
      Object.values(flags)
        .flatMap(({ names, refused }) => (refused ? [] : names))
        .join('\n'),
    );
  }
  const owners = new Map(
    Object.entries(flags).flatMap(([name, flag]) => spellings(flag).map((spelling) => [spelling, name])),
  );
  const options = Object.fromEntries(
    Object.values(flags).flatMap((flag) =>
      spellings(flag).map((spelling) => [
        spelling.replace(/^--?/, ''),
        { type: takesValue(flag) ? 'string' : 'boolean' } as const,
      ]),
    ),
  );
  const end = words.includes('--') ? words.indexOf('--') : words.length;
  const args = words.map((word, index) => (index < end ? expand(word, owners) : word));
  const { tokens, positionals } = parseArgs({ args, options, strict: false, allowPositionals: true, tokens: true });

  const given: Record<string, string | string[] | boolean> = {};
  for (const token of tokens) {
    if (token.kind !== 'option') continue;
    const name = owners.get(token.rawName) ?? '';
    const flag = flags[name];
    if (!flag) throw new UsageError(`There is no flag ${token.rawName}.${didYouMean(token.rawName, owners.keys())}`);
    if (takesValue(flag) !== (token.value !== undefined)) {
      throw new UsageError(`${token.rawName} ${takesValue(flag) ? 'needs a' : 'takes no'} value`);
    }
    given[name] = flag.repeats ? [given[name] ?? [], token.value].flat().map(String) : (token.value ?? true);
  }
  if (given.help) throw new Finished(help(command));

  const saltfile = 'saltfile' in flags ? readSaltfile(command.name, given.saltfile?.toString()) : [];
  for (const [name, value] of saltfile) {
    const flag = Object.hasOwn(flags, str(name)) ? flags[str(name)] : undefined;
    if (!flag || value === null) continue;
    if (flag.repeats) given[str(name)] ??= [value].flat().map(str);
    else given[str(name)] ??= takesValue(flag) ? str(value) : truthy(value);
  }
  for (const [name, flag] of Object.entries(flags)) {
    if (flag.refused && given[name])
      throw new UsageError(`${spellings(flag).at(-1)} is not supported: ${flag.refused}`);
  }
  return { given: given as Given<F>, positionals };
}

export function numberFlag(name: string, text: string | undefined): number | undefined {
  if (text === undefined || /^\d+(\.\d+)?$/.test(text)) return text === undefined ? undefined : Number(text);
  throw new UsageError(`${name} must be a number, not '${text}'`);
}

/** Seconds, from a length of time such as `90`, `15m` or `1h30m`. */
export function durationFlag(name: string, text: string | undefined): number | undefined {
  const seconds = text === undefined ? undefined : parseDuration(text);
  if (text === undefined || seconds !== undefined) return seconds;
  throw new UsageError(`${name} must be a time such as 90s, 15m, 2h or 1d, not '${text}'`);
}
