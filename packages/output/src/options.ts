import { type Dict, type Pieces, str, truthy, type Value } from '@brine/value';

export interface OutputOptions {
  /** For json, yaml and pprint. Negative: all on one line. `pretty`: json with sorted keys. */
  indent?: number | 'pretty';
  color?: boolean;
  /** The text goes to a terminal, so control characters in the data are shown as escapes. */
  terminal?: boolean;
  /** Elsewhere, nested output shows ESC as `?` unless this is false. */
  stripColors?: boolean;
  /** The job's exit code. Nested output of a failure is red. */
  retcode?: number;
  /** Each minion's own, for `grouped`. */
  retcodes?: ReadonlyMap<Value, number | undefined> | undefined;
  nestedIndent?: number;
  /** `full`, `terse`, `mixed`, `changes` or `filter`, each also with `_id`. */
  stateOutput?: string;
  stateVerbose?: boolean;
  /** Terse lines in columns, or in a format string of the operator's. */
  stateTabular?: boolean | string;
  stateOutputDiff?: boolean;
  stateOutputPct?: boolean;
  stateOutputProfile?: boolean;
  stateCompressIds?: boolean;
  /** The results (`True`, `False`, `None`) that the `filter` mode shows in one line, and those that it leaves out. */
  stateOutputTerse?: string[];
  stateOutputExclude?: string[];
}

/** Gives text whose trailing white space `formatOutput` removes. */
export type Outputter = (data: Value, options: OutputOptions) => Pieces;

/**
 * The options that Salt's configuration sets, under their names there. `kwargs` are those of the job, whose `terse`
 * and `exclude` steer the `filter` mode. `color` and `terminal` depend on where the text goes, so the caller adds them.
 */
export function outputOptions(opts: Dict, kwargs?: Dict): OutputOptions {
  const read = <T>(value: Value | undefined, convert: (value: Value) => T): T | undefined =>
    value === undefined || value === null ? undefined : convert(value);
  const flag = (name: string): boolean | undefined => read(opts.get(name), truthy);
  const results = (name: string): string[] | undefined =>
    read(kwargs?.get(name) ?? opts.get(`state_output_${name}`), (value) =>
      Array.isArray(value) ? value.map(str) : str(value).split(','),
    );
  return {
    indent: read(opts.get('output_indent'), (value) =>
      typeof value === 'number' || value === 'pretty' ? value : undefined,
    ),
    stripColors: flag('strip_colors'),
    nestedIndent: read(opts.get('nested_indent'), (value) => (typeof value === 'number' ? Math.max(0, value) : 0)),
    stateOutput: read(opts.get('state_output'), str),
    stateVerbose: flag('state_verbose'),
    stateTabular: read(opts.get('state_tabular'), (value) => (typeof value === 'string' ? value : truthy(value))),
    stateOutputDiff: flag('state_output_diff'),
    stateOutputPct: flag('state_output_pct'),
    stateOutputProfile: flag('state_output_profile'),
    stateCompressIds: flag('state_compress_ids'),
    stateOutputTerse: results('terse'),
    stateOutputExclude: results('exclude'),
  };
}
