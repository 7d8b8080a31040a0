import {
  chain,
  isDict,
  joinPieces,
  mapPieces,
  type Pieces,
  slices,
  str,
  strPieces,
  truthy,
  type Value,
} from '@brine/value';
import { wrapText } from '@brine/value/wrap';
import type { OutputOptions } from '../options.ts';
import type { Color, Style } from '../style.ts';
import type { StateResult } from './results.ts';

/** The column at which a state's values start. */
export const MARGIN = ' '.repeat(14);
const WIDTH = 80;

export interface StateView {
  state: StateResult;
  /** The state's name, or its ID in the `_id` modes. */
  name: string;
  color: Color;
  style: Style;
  options: OutputOptions;
}

const field = (state: StateResult, name: string): string =>
  state.fields.has(name) ? str(state.fields.get(name) as Value) : '';

const showsTimes = ({ state, options }: StateView): boolean =>
  options.stateOutputProfile !== false && state.fields.has('start_time');

function warningsOf(state: StateResult): string | undefined {
  const warnings = state.fields.get('warnings');
  if (warnings === undefined) return undefined;
  return Array.isArray(warnings) ? warnings.map(str).join('\n') : str(warnings);
}

function commentOf(state: StateResult): Pieces {
  const comment = mapPieces(slices(field(state, 'comment').trim()), (slice) => slice.replaceAll('\n', `\n${MARGIN}`));
  const data = state.fields.get('data');
  if (data === undefined) return comment;
  const items = isDict(data)
    ? joinPieces(data, '', ([key, item]) => chain([`\n\t\t${str(key)}: `], strPieces(item)))
    : joinPieces(Array.isArray(data) ? data : [data], '', (item) => chain([' '], strPieces(item)));
  return chain(comment, items);
}

/** `changes` is text that is already coloured. */
export function* fullState(view: StateView, changes: Pieces): Generator<string> {
  const { state, name, color, style } = view;
  const row = (label: string, value: string): string => `\n    ${style.paint(color, `${label.padStart(8)}: ${value}`)}`;
  yield style.paint(color, '----------') + row('ID', state.id) + row('Function', `${state.module}.${state.function}`);
  if (name !== state.id) yield row('Name', name);
  yield `${row('Result', str(state.result))}\n    `;
  yield* style.paintPieces(color, chain([' Comment: '], commentOf(state)));
  if (showsTimes(view)) {
    const duration = field(state, 'duration');
    yield row('Started', field(state, 'start_time')) + row('Duration', duration && `${duration} ms`);
  }
  yield `\n${style.code(color)}     Changes:   `;
  yield* changes;
  yield style.code('reset');
  const warnings = warningsOf(state);
  if (warnings !== undefined) {
    const wrapped = wrapText(warnings.replace(/[\t-\r]/g, ' '), WIDTH - MARGIN.length).join(`\n${MARGIN}`);
    yield `\n   ${style.paint('lightRed', ` Warnings: ${wrapped.trimStart()}`)}`;
  }
}

function outcomeOf({ result, changes }: StateResult): string {
  if (result === true) return truthy(changes) ? 'Changed' : 'Clean';
  return result === false ? 'Failed' : 'Differs';
}

/** Fills a `state_tabular` format, whose fields are Python's: `{1}`, `{4:>7}`, `{6[duration]!s:<9}`. */
function customLine(format: string, { state, name, color, style }: StateView): string {
  const texts = [name, state.module, state.function, outcomeOf(state)].map((text) => style.safe(text));
  const values = [style.code(color), ...texts, style.code('reset')];
  const fields = /\{\{|\}\}|\{([0-6])(?:\[(\w+)\])?(?:!s)?(?::(?:(.)?([<>^]))?(\d{0,3})(?:\.(\d+))?s?)?\}/g;
  return format.replace(
    fields,
    (whole, index?: string, key?: string, fill = ' ', align = '<', width = '', most?: string) => {
      if (index === undefined) return whole.slice(1);
      const full = values[Number(index)] ?? style.safe(key ? field(state, key) : str(state.fields));
      const text = most ? full.slice(0, Number(most)) : full;
      const before = { '>': Number(width), '^': Math.floor((Number(width) + text.length) / 2) }[align as string] ?? 0;
      return text.padStart(before, fill).padEnd(Number(width), fill);
    },
  );
}

export function terseState(view: StateView): string {
  const { state, name, color, style, options } = view;
  if (typeof options.stateTabular === 'string') return customLine(options.stateTabular, view);
  const warnings = warningsOf(state);
  const head = warnings === undefined ? '' : style.paint('lightRed', `Warnings:\n${warnings}`);
  const started = field(state, 'start_time');
  const duration = field(state, 'duration');
  if (options.stateTabular) {
    const times = showsTimes(view) ? `${started} [${duration.padStart(7)} ms] ` : '';
    const columns = `${state.module.padStart(10)}.${state.function.padEnd(10)} ${outcomeOf(state).padEnd(7)}`;
    return (head && `${head}\n`) + style.paint(color, `${times}${columns}   Name: ${name}`);
  }
  const times = showsTimes(view) ? ` - Started: ${started} - Duration: ${duration} ms` : '';
  const line = ` Name: ${name} - Function: ${state.module}.${state.function} - Result: ${outcomeOf(state)}${times}`;
  return `${head} ${style.paint(color, line)}`;
}
