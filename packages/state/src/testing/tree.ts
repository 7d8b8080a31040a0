import { type PlainRecord, toJs } from '@brine/value';
import { testContext } from '../../../modules/src/testing/context.ts';

type Setup = NonNullable<Parameters<typeof testContext>[0]>;

export interface StateResult {
  __id__: string;
  name: string;
  result: boolean | null;
  comment: string;
  changes: Record<string, unknown>;
  warnings?: string[];
}

/** A minion whose base environment holds `a.sls`. In it, `{{ opts.cachedir }}/..` is the scratch folder. */
export function minionWith(sls: string, setup: Setup = {}) {
  const made = testContext({ ...setup, files: { 'states/a.sls': sls, 'cache/.keep': '', ...setup.files } });
  const call = async (name: string, args: string[] = [], keywords: PlainRecord = {}): Promise<unknown> =>
    toJs(await made.context.call(name, args, keywords));
  async function apply(keywords: PlainRecord = {}): Promise<StateResult[]> {
    const results = await call('state.apply', ['a'], keywords);
    if (Array.isArray(results)) throw new Error(results.join('\n'));
    return Object.values(results as Record<string, StateResult>);
  }
  return { ...made, call, apply };
}

/** The IDs in the order of running: `+` changed, `!` failed, `?` would change. */
export function outline(results: StateResult[]): string {
  const marks = ({ result, changes }: StateResult): string =>
    result === null ? '?' : `${Object.keys(changes).length > 0 ? '+' : ''}${result ? '' : '!'}`;
  return results.map((state) => state.__id__ + marks(state)).join(' ');
}

const FUNCTIONS: Record<string, string> = {
  same: 'test.succeed_without_changes',
  changes: 'test.succeed_with_changes',
  fails: 'test.fail_without_changes',
};

/** SLS text from lines such as `a changes require: [b], order: 1`. */
export function states(...lines: string[]): string {
  const declarations = lines.map((line) => {
    const [, id, kind = '', rest] = /^(\S+) (\S+) ?(.*)$/.exec(line) ?? [];
    return `${id}:\n  ${FUNCTIONS[kind] ?? kind}: [${rest}]\n`;
  });
  return declarations.join('');
}
