import {
  chain,
  Dict,
  isDict,
  isInt,
  joinPieces,
  mapPieces,
  type Pieces,
  slices,
  str,
  strPieces,
  truthy,
  type Value,
} from '@brine/value';
import { nested } from '../nested.ts';
import type { OutputOptions } from '../options.ts';
import { type Color, Style } from '../style.ts';
import { framedLines, trimmed } from '../text.ts';
import { compressIds, readResults, type StateResult } from './results.ts';
import { fullState, MARGIN, terseState } from './state.ts';
import { summary, type Tally } from './summary.ts';

/** Coloured text, and whether it tells of any change. */
interface Report {
  text: Pieces;
  changed: boolean;
}

/** States with these names hold a whole state run in their changes. */
const NESTED_RUNS = new Set<Value | undefined>(['state.orch', 'state.orchestrate', 'state.sls']);

function changesReport({ changes, fields }: StateResult, options: OutputOptions, depth: number): Report {
  if (NESTED_RUNS.has(fields.get('name'))) {
    const margin = MARGIN.repeat(depth);
    const text = mapPieces(run(changes, options, depth + 1), (piece) => piece.replaceAll('\n', `\n${margin}`));
    return { text: chain([`${margin}\n${margin}`], text), changed: true };
  }
  if (!truthy(changes)) return { text: [], changed: false };
  if (!isDict(changes))
    return {
      text: new Style(options).safePieces(chain(['Invalid Changes data: '], strPieces(changes))),
      changed: true,
    };
  const minions = changes.get('ret');
  if (changes.get('out') !== 'highstate' || !isDict(minions)) {
    const text = nested(changes, { ...options, retcode: 0, nestedIndent: MARGIN.length });
    return { text: chain(['\n'], trimmed(text)), changed: true };
  }
  const reports = Array.from(minions, ([id, data]) => hostReport(id, data, { ...options, stateCompressIds: false }, 1));
  return {
    text: joinPieces(reports, '', ({ text }) => framedLines(text, { start: `\n${MARGIN}` })),
    changed: reports.some(({ changed }) => changed),
  };
}

function changedCount({ changes, count }: StateResult): number {
  const byName = count > 1 && isDict(changes) ? changes.get('compressed changes') : undefined;
  return isDict(byName) ? byName.size : 1;
}

function detailFor(
  result: boolean | null,
  changed: boolean,
  mode: string,
  options: OutputOptions,
): 'full' | 'terse' | 'none' {
  if (mode.startsWith('filter')) {
    if (options.stateOutputTerse?.includes(str(result))) return 'terse';
    return options.stateOutputExclude?.includes(str(result)) ? 'none' : 'full';
  }
  if (mode.startsWith('mixed')) return result === false ? 'full' : 'terse';
  if (mode.startsWith('changes')) return result && !changed ? 'terse' : 'full';
  return mode.startsWith('terse') ? 'terse' : 'full';
}

function statesReport(host: string, states: StateResult[], options: OutputOptions, depth: number): Report {
  const style = new Style(options);
  const mode = (options.stateOutput ?? 'full').toLowerCase();
  const tally: Tally = { changed: 0, warnings: 0 };
  const blocks: Pieces[] = [];
  let hostColor: Color = 'green';
  for (const state of states) {
    const { text, changed } = changesReport(state, options, depth);
    if (changed) tally.changed += changedCount(state);
    if (state.result && !changed && (options.stateOutputDiff || options.stateVerbose === false)) continue;
    let color: Color = changed ? 'cyan' : 'green';
    if (state.result !== true) {
      color = state.result === false ? 'red' : 'lightYellow';
      hostColor = color;
    }
    const view = { state, name: mode.endsWith('_id') ? state.id : state.name, color, style, options };
    const detail = detailFor(state.result, changed, mode, options);
    if (detail === 'full' && state.fields.has('warnings')) tally.warnings++;
    if (detail !== 'none') blocks.push(detail === 'full' ? fullState(view, text) : [terseState(view)]);
  }
  const parts = [[style.paintStripped(hostColor, `${host}:`)], ...blocks, [summary(host, states, tally, options)]];
  return { text: joinPieces(parts, '\n', (part) => part), changed: tally.changed > 0 };
}

function hostReport(id: Value, data: Value, options: OutputOptions, depth: number): Report {
  const style = new Style(options);
  const host = str(id);
  const states = readResults(data);
  if (states) return statesReport(host, options.stateCompressIds ? compressIds(states) : states, options, depth);
  if (Array.isArray(data) && data.every((error) => typeof error === 'string')) {
    const errors = joinPieces(data, '', (error) => {
      const text = mapPieces(slices(error), (slice) => style.stripped(slice));
      return chain(['\n'], style.paintPieces('lightRed', chain(['----------\n    '], text)));
    });
    const title = `    ${style.paint('lightRed', 'Data failed to compile:')}`;
    return { text: chain([`${style.paintStripped('lightRed', `${host}:`)}\n${title}`], errors), changed: false };
  }
  if (typeof data === 'string' || typeof data === 'boolean' || isInt(data)) {
    const lines = framedLines(strPieces(data), {
      start: `\n${style.code('green')}    `,
      end: style.code('reset'),
      clean: (text) => style.safe(text),
    });
    return { text: chain([style.paintStripped('cyan', `${host}:`)], lines), changed: true };
  }
  return { text: nested(new Dict([[id, data]]), options), changed: false };
}

/** Opens the envelopes that runners put around results, without taking a minion named `data` for one. */
function unwrap(data: Dict): Dict {
  let current = data;
  for (const envelope of ['return', 'data']) {
    const inner = current.get(envelope);
    if (isDict(inner) && !readResults(inner)) current = inner;
  }
  const [only] = current.values();
  const job = current.size === 1 && isDict(only) && only.has('jid') && only.has('fun') ? only.get('return') : null;
  const orchestrated = isDict(job) ? job.get('data') : null;
  return isDict(orchestrated) ? orchestrated : current;
}

function run(data: Value, options: OutputOptions, depth: number): Pieces {
  if (!isDict(data)) return nested(data, options);
  const hosts = [...unwrap(data)];
  const isOrchestration = hosts.some(([id]) => str(id).endsWith('_master'));
  const shown = hosts.filter(([id, result]) => !(isOrchestration && id === 'retcode' && isInt(result)));
  return joinPieces(shown, '\n', ([id, result]) => hostReport(id, result, options, depth).text);
}

/** The results of state runs. Whatever is no such result is shown as nested output. */
export function highstate(data: Value, options: OutputOptions): Pieces {
  return run(data, options, 1);
}
