// What a job can be found by.
import type { Call, JobSummary, ResultStatus, TargetStatus } from '@brine/cache';
import { readResults } from '@brine/output/grouped';
import { Refusal } from '@brine/runtime';
import { traitsOf } from '@brine/sdk';
import { isDict, str, truthy, type Value } from '@brine/value';
import { CodecError } from '@brine/value/codec';
import { ResultReader } from '../gather.ts';
import type { History } from '../history.ts';

/** A job with more targets is filed under `WIDE`, so that a ping of the fleet costs one entry and not thousands. */
export const MAX_FILED_TARGETS = 100;
export const MAX_RESULT_BYTES = 64 * 2 ** 20;
/** Any other argument makes a run something else than the minion's whole highstate. */
const NEUTRAL_ARGUMENTS = [
  'test',
  'queue',
  'concurrent',
  'terse',
  'state_events',
  'failhard',
  'revert_in',
  'live',
  'resync',
];

export const EVERY = 'job';
export const WIDE = 'wide';
/** Some target failed, or was lost. */
export const FAILED = 'failed';
export const HIGHSTATE = 'highstate';
export const term = (kind: 'minion' | 'user' | 'function' | 'state' | 'path' | 'tree', value: string): string =>
  `${kind} ${value}`;

export type Returned = Extract<ResultStatus, { state: 'returned' }>;

export function isHighstate([call, ...others]: readonly Call[]): boolean {
  if (!call || others.length > 0 || !/^state\.(apply|highstate|test|plan|apply_plan)$/.test(call.fun)) return false;
  const isNeutral = [...call.kwargs.keys()].every((name) => NEUTRAL_ARGUMENTS.includes(str(name)));
  const isOfLivePlan = call.fun.endsWith('plan') && call.kwargs.get('live') === true;
  return isNeutral && (isOfLivePlan || call.args.length <= (call.fun === 'state.highstate' ? 2 : 0));
}

/** A plan that a minion lacks, or refuses, says nothing of how that minion stands. A list of compile errors does. */
export async function tellsOfMinion(
  [call]: readonly Call[],
  status: TargetStatus,
  read: (status: Returned) => Promise<Value | undefined>,
): Promise<boolean> {
  if (!call || !traitsOf(call.fun).followsPlan || status.state !== 'returned') return true;
  if ([0, 2].includes(status.retcode)) return true;
  return call.fun === 'state.plan' && Array.isArray(await read(status));
}

export const runsStates = (calls: readonly Call[]): boolean =>
  calls.some(({ fun }) => traitsOf(fun).compilesStates || fun === 'state.undo');

export function jobTerms({ user, calls }: JobSummary, targets: ReadonlyMap<string, TargetStatus>): string[] {
  // A job that began on a minion has the minion's id in front of the user, and one under sudo has `sudo_`.
  const users = [user, user.replace(/^.*:/, ''), user.replace(/^(.*:)?sudo_/, '')];
  return [
    EVERY,
    ...(isHighstate(calls) ? [HIGHSTATE] : []),
    ...users.map((name) => term('user', name)),
    ...calls.flatMap(({ fun }) => [term('function', fun), term('function', fun.replace(/\..*/s, '.*'))]),
    ...(targets.size > MAX_FILED_TARGETS ? [WIDE] : Array.from(targets.keys(), (id) => term('minion', id))),
  ];
}

/** `undefined` for one that is too large to hold, or damaged. */
export async function readResult(
  history: Pick<History, 'chunk'>,
  jid: string,
  id: string,
  { size, chunks }: Returned,
): Promise<Value | undefined> {
  try {
    return size > MAX_RESULT_BYTES ? undefined : await new ResultReader(history).read({ jid, id, chunks });
  } catch (error) {
    if (error instanceof CodecError || error instanceof Refusal) return undefined;
    throw error;
  }
}

/** A state that changed something, or that ran and failed. */
export interface Action {
  label: string;
  result: boolean;
  paths: string[];
  terms: string[];
}

/** The state's name, and what `file.recurse`, `file.directory` and their like list among their changes. */
function pathsOf(name: string, changes: Value): string[] {
  return pathsAmong([name, ...(isDict(changes) ? changes.keys() : [])]);
}

/** What was removed, moved or copied, with all that it may have held. */
function treesOf(fun: string, changes: Value): string[] {
  if (!isDict(changes)) return [];
  if (fun === 'file.rename') return pathsAmong([...changes].flat());
  if (fun === 'file.copy') return pathsAmong([...changes.keys()]);
  const moved = fun === 'undo.move' && changes.get('path');
  if (isDict(moved)) return pathsAmong([...moved.values()]);
  const cleaned = [...changes].filter(([, inner]) => isDict(inner) && inner.has('removed')).map(([path]) => path);
  return pathsAmong([...[changes.get('removed') ?? []].flat(), ...cleaned]);
}

function pathsAmong(values: Value[]): string[] {
  return values.filter((path): path is string => typeof path === 'string' && path.startsWith('/')).map(plainPath);
}

const plainPath = (path: string): string => path.replace(/\/+/g, '/').replace(/(?<=.)\/$/, '');

function withFolders(path: string): string[] {
  const parts = path.split('/');
  return parts.map((_, index) => parts.slice(0, index + 1).join('/') || '/');
}

/** An action has changed the path if it has one of these. */
export const termsOfPath = (path: string): string[] => [
  term('path', plainPath(path)),
  ...withFolders(plainPath(path))
    .slice(1, -1)
    .map((folder) => term('tree', folder)),
];

export function actionsIn(calls: readonly Call[], result: Value | undefined): Action[] {
  const runs = calls.length > 1 && isDict(result) ? [...result.values()] : [result ?? null];
  return runs
    .flatMap((run) => readResults(run) ?? [])
    .flatMap(({ module, function: fun, id, name, result, changes, fields }): Action[] => {
      const hasFailed = result === false && fields.get('__state_ran__') !== false;
      if (result === null || !(hasFailed || truthy(changes))) return [];
      // A command's name is often a program's path, which it does not change.
      const trees = treesOf(`${module}.${fun}`, changes);
      const paths = truthy(changes) && module !== 'cmd' ? [...new Set([...pathsOf(name, changes), ...trees])] : [];
      const sls = fields.get('__sls__');
      const terms = [
        ...[id, ...(typeof sls === 'string' ? [sls] : [])].map((value) => term('state', value)),
        ...paths.flatMap(withFolders).map((path) => term('path', path)),
        ...trees.map((path) => term('tree', path)),
      ];
      return [{ label: `${module}.${fun} ${id}`, result, paths, terms }];
    });
}
