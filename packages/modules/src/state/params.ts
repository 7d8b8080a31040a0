import { type Args, param, revertIn } from '@brine/sdk';
import { isDict, isNumber, str, toNumber, type Value } from '@brine/value';

export const mods = param.commaList('SLS names or globs.');
/** As in Salt, a slip makes a dry run and never a real one: only False itself, or its name in quotes, is False. */
export const test = param
  .custom(
    'boolean',
    'Only report what would change. Default: the `test` option.',
    (value) => !/^false$/i.test(str(value)),
  )
  .optional()
  .alias('Test', 'TEST');
export const queue = param
  .custom('boolean', 'Wait for a running state run instead of failing. Default: the `state_queue` option.', isQueued)
  .optional();
export const exclude = param
  .custom('list', 'SLS names, or `{sls: NAME}` and `{id: ID}` mappings, to leave out.', (value): Value[] => {
    if (Array.isArray(value)) return value;
    return isDict(value) ? [value] : str(value).split(/\s*,\s*/);
  })
  .default([]);

export function isQueued(value: Value): boolean {
  return value === true || (isNumber(value) && toNumber(value) > 0);
}

/** What every function that renders states takes. */
export const sourceParams = {
  saltenv: param.text('The environment to take states from.').optional(),
  pillarenv: param.text('The environment to take the pillar from.').optional(),
  pillar: param.dict('Values to merge over the pillar, for this run.').optional(),
  pillar_enc: param.choice(['gpg', 'nacl'], 'How the values of `pillar` are encrypted.').optional(),
  concurrent: param.flag('Run even if another state run is going on.').default(false),
  localconfig: param.unsupported('pass another configuration folder to salt-call with -c'),
};

/** What every function that runs states takes. */
export const runParams = {
  ...sourceParams,
  failhard: param.flag('Stop at the first failure. Default: the `failhard` option.').optional(),
  state_events: param.flag('Send an event as each state ends. Default: the `state_events` option.').optional(),
  mock: param.flag('Compile and order the states, but call none.').default(false),
  terse: param.flag('Leave the states that succeeded without changes out of the result.').default(false),
  sync_mods: param.ignored('A run syncs the extensions of its environment anyway.'),
  cache: param.ignored('States are always compiled from the present files.'),
  cache_name: param.ignored('Names a cache that Brine does not keep.'),
  force: param.ignored('No state runs while the pillar has errors, even with this.'),
  revert_in: revertIn,
};

export type RunArgs = Partial<Args<typeof runParams>> & { test?: boolean | undefined; queue?: boolean | undefined };
