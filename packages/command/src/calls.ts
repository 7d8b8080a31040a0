import { readFileSync } from 'node:fs';
import type { Dict, Value } from '@brine/value';
import { parseArguments } from '@brine/value/arguments';
import { type Given, UsageError } from './flags.ts';

export const CALL_FLAGS = {
  doc: { names: '-d --doc --documentation', doc: 'Show the documentation of a module or function.' },
  no_parse: { names: '--no-parse NAMES', doc: 'Keyword arguments to pass as text, separated by commas.' },
  args_stdin: { names: '--args-stdin', doc: 'Read further arguments from standard input, one a line.' },
  revert_in: {
    names: '--revert-in TIME',
    doc: '',
    refused: 'it is an argument of a state run, as in state.apply revert_in=2m',
  },
} as const;

interface Call {
  fun: string;
  args: Value[];
  kwargs: Dict;
}

/** Reads `function [arguments]`. With a `separator`, `a.b,c.d 1 , 2` names several functions, each with its arguments. */
export function readCalls(words: string[], given: Given<typeof CALL_FLAGS>, separator?: string): [Call, ...Call[]] {
  const piped = given.args_stdin ? readFileSync(0, 'utf8').split(/\r?\n/).filter(Boolean) : [];
  const [named, ...rest] = [...words, ...piped];
  if (!named) throw new UsageError('Name a function to run');
  const read = (fun: string, list: string[]): Call => ({
    fun,
    ...parseArguments(list, { noParse: given.no_parse?.split(',') }),
  });
  if (separator === undefined || !named.includes(',')) return [read(named, rest)];

  const lists: string[][] = [[]];
  for (const word of rest) {
    for (const [index, part] of word.split(separator).entries()) {
      if (index > 0) lists.push([]);
      if (part || !word) lists.at(-1)?.push(part);
    }
  }
  const [first = '', ...others] = named.split(',');
  if (rest.length > 0 && lists.length !== others.length + 1) {
    throw new UsageError(
      `${others.length + 1} functions were named, with ${lists.length} lists of arguments. Separate the lists with '${separator}', or set --args-separator.`,
    );
  }
  return [read(first, lists[0] ?? []), ...others.map((fun, index) => read(fun, lists[index + 1] ?? []))];
}
