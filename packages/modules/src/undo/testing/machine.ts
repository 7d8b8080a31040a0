import { mkdirSync, readFileSync, readlinkSync } from 'node:fs';
import { join } from 'node:path';
import { toJs } from '@brine/value';
import { onTestFinished, vi } from 'vitest';
import { walk } from '../../shared/fs/paths.ts';
import { testContext } from '../../testing/context.ts';
import { canSealLater, startSealer } from '../sealer.ts';

export function machine(setup: Parameters<typeof testContext>[0] = {}) {
  const { context, root, logged } = testContext({ ...setup, opts: { state_auto_order: true, ...setup.opts } });
  const top = join(root, 'top');
  mkdirSync(top, { recursive: true });
  let jobs = 0;
  const call = async (fun: string, args: unknown[], kwargs = {}) => {
    const job = { jid: `${++jobs}`, retcode: 0 };
    const results = toJs(await context.derive({ job }).call(fun, args as never, kwargs));
    return { ...job, results: Object.values(results) };
  };
  const apply = (states: [string, object][], kwargs = {}) => {
    const high = states.map(([fun, args], index) => {
      const [module, name] = fun.split('.');
      return [
        `s${index}`,
        { [module]: [name, { order: index + 1 }, ...Object.entries(args).map(([k, v]) => ({ [k]: v }))] },
      ];
    });
    return call('state.high', [Object.fromEntries(high)], kwargs);
  };
  const snapshot = () =>
    Array.from(walk(top), ({ path, stats }) => {
      const content = stats.isFile() ? readFileSync(path, 'latin1') : stats.isSymbolicLink() ? readlinkSync(path) : '';
      return `${path.slice(top.length)} ${stats.mode.toString(8)} ${stats.uid}:${stats.gid} ${content}`;
    });
  const undo = (jid: string, kwargs = {}) => call('state.undo', [jid], kwargs);
  return { context, root, logged, apply, undo, snapshot, at: (name: string) => join(top, name) };
}

export const comments = ({ results }) => Object.fromEntries(results.map(({ name, comment }) => [name, comment]));

/** The sealer is a program of the bundle. This one never does its work, or cannot be started. The test mocks its module. */
export function withIdleSealer(starts = true) {
  vi.mocked(canSealLater).mockReturnValue(true);
  vi.mocked(startSealer).mockClear().mockReturnValue(starts);
  onTestFinished(() => {
    vi.mocked(canSealLater).mockReset();
    vi.mocked(startSealer).mockReset();
  });
}
