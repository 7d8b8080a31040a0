import { once } from 'node:events';
import { appendFileSync, writeFileSync } from 'node:fs';
import { formatOutput, gathered, OUTPUTTERS, type OutputOptions, outputOptions, terminalSafe } from '@brine/output';
import {
  BrineError,
  Dict,
  dict,
  didYouMean,
  messageOf,
  type Pieces,
  type PlainRecord,
  str,
  type Value,
} from '@brine/value';
import { parseArgument } from '@brine/value/arguments';
import { type Given, UsageError } from './flags.ts';

export const OUTPUT_FLAGS = {
  output: {
    names: '--out --output NAME',
    doc: 'The outputter: nested, highstate, grouped, json, yaml, txt, raw, pprint, ...',
  },
  output_indent: { names: '--out-indent --output-indent N', doc: 'The indentation. With -1, JSON takes one line.' },
  output_file: { names: '--out-file --output-file FILE', doc: 'Write the output to a file.' },
  output_file_append: { names: '--out-file-append --output-file-append', doc: 'Add to that file.' },
  no_color: { names: '--no-color --no-colour', doc: 'Never colour the output.' },
  force_color: { names: '--force-color --force-colour', doc: 'Colour the output even if it is piped.' },
  state_output: { names: '--state-output --state_output MODE', doc: 'full, terse, mixed, changes or filter.' },
  state_verbose: { names: '--state-verbose --state_verbose BOOL', doc: 'Whether to show states that changed nothing.' },
  state_output_diff: { names: '--output-diff', doc: 'Show only the states that changed something.' },
} as const;

type OutputFlags = Given<typeof OUTPUT_FLAGS>;

/** The outputters that are for people. A program may read any other. */
const FOR_PEOPLE = [undefined, 'nested', 'highstate', 'key', 'grouped', 'drift', 'plan', 'no_return'];

class OutputError extends BrineError {}

/** The options that the output flags set. */
export function outputOverrides(given: OutputFlags): PlainRecord {
  const typed = (text: string | undefined): Value | undefined => (text === undefined ? undefined : parseArgument(text));
  const { output, state_output, state_output_diff } = given;
  return {
    output,
    state_output,
    state_output_diff,
    output_indent: typed(given.output_indent),
    state_verbose: typed(given.state_verbose),
  };
}

/** Prints results as the flags and the configuration say. What could go wrong with that is found before a job starts. */
export class Printer {
  readonly #file: string | undefined;
  readonly #chosen: string | undefined;
  readonly #options: OutputOptions;
  /** Whether the command line, and not the configuration, names the outputter. */
  readonly isNamed: boolean;

  constructor(given: OutputFlags, { opts, settings }: { opts: Dict; settings: { color: boolean } }, kwargs?: Dict) {
    const chosen = opts.get('output');
    this.#chosen = chosen ? str(chosen) : undefined;
    if (this.#chosen && !OUTPUTTERS.includes(this.#chosen)) {
      throw new UsageError(
        `There is no outputter '${this.#chosen}'.${didYouMean(this.#chosen, OUTPUTTERS)} Use one of: ${OUTPUTTERS.join(', ')}`,
      );
    }
    this.isNamed = given.output !== undefined;
    this.#file = given.output_file;
    const terminal = process.stdout.isTTY === true && !this.#file;
    const color = given.force_color || (terminal && settings.color && !given.no_color && !process.env.NO_COLOR);
    this.#options = { ...outputOptions(opts, kwargs), terminal, color };
    try {
      if (this.#file) writeFileSync(this.#file, '', { flag: given.output_file_append ? 'a' : 'w' });
    } catch (cause) {
      throw new OutputError(`Cannot write the output file: ${messageOf(cause)}`, { cause });
    }
  }

  /** Whether the output is for people, so that a line of prose may go into it. */
  get isProse(): boolean {
    return FOR_PEOPLE.includes(this.#chosen);
  }

  /** Text for grep is no document that a further line would break. */
  get #takesLines(): boolean {
    return this.isProse || this.#chosen === 'txt' || this.#chosen === 'text';
  }

  /** Whether equal results are shown as one, which needs them all. */
  get isGrouped(): boolean {
    return this.#chosen === 'grouped';
  }

  /** `suggested` is the outputter that suits the data. The operator's choice wins over it. */
  format(data: Value, suggested = 'nested', retcode = 0, retcodes?: OutputOptions['retcodes']): Promise<Pieces> {
    return formatOutput(this.#chosen ?? suggested, data, { ...this.#options, retcode, retcodes });
  }

  /** Makes the text no faster than it is read. */
  async write(text: Pieces): Promise<void> {
    for (const piece of gathered(text)) {
      if (this.#file) appendFileSync(this.#file, piece);
      else if (!process.stdout.write(piece)) await once(process.stdout, 'drain');
    }
  }

  /** Prose goes to standard error where a program may read the output. */
  say(text: string): void {
    (this.#takesLines || this.#file ? process.stdout : process.stderr).write(text);
  }

  /** The answer of a command that Salt gives as a sentence. It is `data` if the command line asks for data. */
  async answer(sentence: string, data: PlainRecord): Promise<void> {
    if (this.#takesLines || !this.isNamed) return void process.stdout.write(`${sentence}\n`);
    this.say(`${sentence}\n`);
    await this.print(dict(data));
  }

  /** What `sys.doc` gave, as Salt shows it: under no minion's id. */
  async printDocs(docs: Dict): Promise<void> {
    for (const [name, text] of docs) {
      if (this.#chosen) await this.print(new Dict([[name, text]]));
      else await this.write([`${terminalSafe(`${str(name)}:\n${str(text)}`)}\n\n`]);
    }
  }

  async print(data: Value, suggested?: string, retcode?: number): Promise<void> {
    await this.write(await this.format(data, suggested, retcode));
  }
}
