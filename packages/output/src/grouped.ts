import { createHash } from 'node:crypto';
import {
  chain,
  compareText,
  Dict,
  isDict,
  isSmall,
  joinPieces,
  type Pieces,
  repr,
  reprPieces,
  str,
  type Value,
} from '@brine/value';
import { highstate } from './highstate/highstate.ts';
import { readResults, type StateResult } from './highstate/results.ts';
import { nested } from './nested.ts';
import type { OutputOptions } from './options.ts';
import { Style } from './style.ts';
import { trimmed } from './text.ts';

export { durationOf, readResults } from './highstate/results.ts';

const VARYING = new Set<Value>(['start_time', 'duration', '__run_num__']);
const NAMES_SHOWN = 20;

function digest(text: Pieces): string {
  const hash = createHash('sha256');
  for (const piece of text) hash.update(piece);
  return hash.digest('base64');
}

/** Equal for equal data, in whatever order its mappings are. */
export function fingerprint(value: Value): string {
  const canonical = (item: Value): string => {
    if (isDict(item)) return `{${Array.from(item, (pair) => pair.map(canonical).join(':')).sort()}}`;
    if (isSmall(item)) return Array.isArray(item) ? `[${item.map(canonical)}]` : repr(item);
    return digest(Array.isArray(item) ? joinPieces(item, ',', (inner) => [canonical(inner)]) : reprPieces(item));
  };
  return digest([canonical(value)]);
}

const keyOfState = (state: StateResult): string => [state.module, state.id, state.name, state.function].join('_|-');

/** A state's result without what differs from run to run: its times, its number and a command's pid. */
export function steadyFields({ module, fields, changes }: StateResult): Dict {
  const steady = new Dict([...fields].filter(([name]) => !VARYING.has(name)));
  if (module === 'cmd' && isDict(changes))
    steady.set('changes', new Dict([...changes].filter(([name]) => name !== 'pid')));
  return steady;
}

export function steadyResult(result: Value): Value {
  const states = readResults(result);
  return states ? new Dict(states.map((state) => [keyOfState(state), steadyFields(state)])) : result;
}

/** Gives the same object for results that would be grouped, so that only one of each is kept. */
export function resultSharer(): (result: Value) => Value {
  const kept = new Map<string, Value>();
  return (result) => {
    const steady = steadyResult(result);
    const key = fingerprint(steady);
    if (!kept.has(key)) kept.set(key, steady);
    return kept.get(key) ?? null;
  };
}

const counted = (ids: readonly Value[]): string => `${ids.length} minion${ids.length === 1 ? '' : 's'}`;

/** What follows the heading of a report. An empty report is a bare colon. */
function* fromFirstBreak(text: Pieces): Generator<string> {
  let isFound = false;
  for (const piece of text) {
    if (isFound) yield piece;
    else if (piece.includes('\n')) yield piece.slice(piece.indexOf('\n'));
    isFound ||= piece.includes('\n');
  }
  if (!isFound) yield ':';
}

/** Minions with the same result and return code together, the largest group first. */
export function grouped(data: Value, options: OutputOptions): Pieces {
  if (!isDict(data)) return nested(data, options);
  const share = resultSharer();
  const shared = new Map<Value, Value>();
  const byResult = new Map<Value, Map<number, string[]>>();
  for (const [id, result] of data) {
    if (!shared.has(result)) shared.set(result, share(result));
    const one = shared.get(result) ?? null;
    const retcode = options.retcodes?.get(id) ?? 0;
    const byCode = byResult.get(one) ?? new Map<number, string[]>();
    const ids = byCode.get(retcode) ?? [];
    ids.push(str(id));
    byResult.set(one, byCode.set(retcode, ids));
  }
  const style = new Style(options);
  const groups = [...byResult]
    .flatMap(([result, byCode]) => Array.from(byCode, ([retcode, ids]) => ({ result, retcode, ids })))
    .sort((a, b) => b.ids.length - a.ids.length);
  return joinPieces(groups, '\n\n', ({ result, retcode, ids }) => {
    const show = readResults(result)?.length ? highstate : nested;
    const text = trimmed(show(new Dict([[counted(ids), result]]), { ...options, stateOutputProfile: false }));
    const code = retcode === 0 ? '' : ` (return code ${retcode})`;
    const heading = style.paintStripped('cyan', `${counted(ids)}${code}: ${ids.sort(compareText).join(', ')}`);
    return chain([heading], fromFirstBreak(text));
  });
}

/** The answer of `drift.report`. */
export function drift(data: Value, options: OutputOptions): Pieces {
  if (!isDict(data)) return nested(data, options);
  const style = new Style(options);
  const sections = [
    ['differences', 'lightYellow'],
    ['failures', 'red'],
    ['unchecked', 'magenta'],
  ] as const;
  const blocks = sections.flatMap(([section, color]) =>
    [data.get(section) ?? []]
      .flat()
      .filter(isDict)
      .map((group) => {
        const ids = [group.get('minions') ?? []].flat();
        const more = ids.length > NAMES_SHOWN ? ` and ${ids.length - NAMES_SHOWN} more (see --out=json)` : '';
        const subject =
          section === 'unchecked'
            ? 'not checked'
            : `${str(group.get('state') ?? '')}${section === 'failures' ? ' failed' : ''}`;
        const body = new Dict([...group].filter(([name]) => name !== 'minions' && name !== 'state'));
        const head = [
          style.paintStripped(color, `${counted(ids)}: ${subject}`),
          style.paintStripped('cyan', `    ${ids.slice(0, NAMES_SHOWN).map(str).join(', ')}${more}`),
        ];
        return chain([`${head.join('\n')}\n`], trimmed(nested(body, { ...options, retcode: 0, nestedIndent: 4 })));
      }),
  );
  const summary = nested(new Dict([['summary', data.get('summary') ?? null]]), { ...options, retcode: 0 });
  return joinPieces([...blocks, summary], '\n\n', (block) => block);
}
