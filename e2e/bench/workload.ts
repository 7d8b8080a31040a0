import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { mkdirSync, rmSync } from 'node:fs';
import type { Site } from './site.ts';

/** What one run of a workload works with. */
export interface Scene {
  site: Site;
  /** The workload's name, which is also its file environment. */
  name: string;
  /** The folder for what the run writes. `@OUT@` stands for it in trees and calls. */
  out: string;
  /** The workload's `file_roots`. */
  tree: string;
  /** Round 0 warms up. */
  round: number;
}

export interface Workload {
  name: string;
  /** `fleet` has `--minions` minions and the 500 states. `single` has one minion, and `local` no daemon. */
  site: 'fleet' | 'single' | 'local';
  unit?: 'ms' | 'MiB';
  /** How many times better than Salt. Default: 5. */
  goal?: number;
  /** Each run comes after a pause, in which workers retire. */
  paused?: boolean;
  /** It takes one reading, and no warming up. */
  once?: boolean;
  files?: Record<string, string>;
  /** Makes what is too large or too binary for `files`, before the daemons start. */
  prepare?(scene: Scene): void;
  /** Comes before each run, and is not timed. */
  before?(scene: Scene): void;
  /** Throws at a wrong result. */
  measure(scene: Scene): Promise<number>;
  /** The bare work that the kernel must do for one run, after `before`, and beside the start of Node. */
  floor?(scene: Scene): void | Promise<void>;
  /** It starts no command. */
  overHttp?: boolean;
  /** The master sends no job for it. */
  withoutJob?: boolean;
}

/** The minion of the site `single`. */
export const MINION = 'web0';

type Answer = { ms: number; value };

async function answerOf(timed: ReturnType<Site['timed']>, key: string): Promise<Answer> {
  const { ms, result } = await timed;
  return { ms, value: result[key] };
}

/** The ways in which users call a function on one minion. */
const INTERFACES = {
  local: ({ site, tree, name }: Scene, call: string[]) =>
    answerOf(site.timed('salt-call', name, '--local', `--file-root=${tree}`, ...call), 'local'),
  'salt-call': ({ site }: Scene, call: string[]) => answerOf(site.timed('salt-call', MINION, ...call), 'local'),
  salt: ({ site }: Scene, call: string[]) =>
    answerOf(site.timed('salt', 'master', '--timeout=300', MINION, ...call), MINION),
  api: ({ site }: Scene, [fun, ...arg]: string[]) =>
    answerOf(site.request({ client: 'local', tgt: MINION, fun, arg, timeout: 300 }), MINION),
};

type Interface = keyof typeof INTERFACES;

interface Details extends Omit<Workload, 'name' | 'site' | 'measure'> {
  /** A call that comes once, before the first run. */
  first?: string[];
}

/** A workload that is one call of a function. */
export function call(
  name: string,
  via: Interface,
  words: string[],
  check: (value, scene: Scene) => void,
  details: Details = {},
): Workload {
  return {
    name,
    site: via === 'local' ? 'local' : 'single',
    overHttp: via === 'api',
    ...details,
    async measure(scene) {
      if (details.first && scene.round === 0) await INTERFACES[via](scene, details.first);
      const filled = words.map((word) => word.replaceAll('@OUT@', scene.out));
      const { ms, value } = await INTERFACES[via](scene, filled);
      check(value, scene);
      return ms;
    },
  };
}

export interface StateRun extends Details {
  sls: string;
  states: number;
  /** How many states change something in each run but the first. Default: none. */
  changed?: number;
  /** With `test=True`, for what would otherwise touch the machine. */
  test?: boolean;
  check?(scene: Scene): void;
}

export function checkStates(result, states: number, changed: number | undefined): void {
  const all = Object.values(result);
  const failure = all.find((state) => state.result === false);
  assert.equal(failure, undefined, JSON.stringify(failure)?.slice(0, 2000));
  // Salt also lists the states that a state has called.
  const count = (some): number => new Set(some.map((state) => state.__id__)).size;
  assert.equal(count(all), states);
  if (changed !== undefined) assert.equal(count(all.filter((state) => Object.keys(state.changes).length > 0)), changed);
}

/** A workload that applies one SLS. */
export function apply(name: string, via: Interface, run: StateRun): Workload {
  const { sls, states, changed = 0, test, check, files, ...details } = run;
  const words = ['state.apply', 'main', `saltenv=${via === 'local' ? 'base' : name}`, ...(test ? ['test=True'] : [])];
  const checkRun = (result, scene: Scene): void => {
    checkStates(result, states, scene.round === 0 ? undefined : changed);
    check?.(scene);
  };
  return call(name, via, words, checkRun, { ...details, files: { ...files, 'main.sls': sls } });
}

/** `body` once for each `n` below `count`, by Jinja. */
export const loop = (count: number, body: string): string => `{% for n in range(${count}) %}\n${body}\n{% endfor %}\n`;

export function emptyOut({ out }: Scene): void {
  rmSync(out, { recursive: true, force: true });
  mkdirSync(out, { recursive: true });
}

export const shell = (script: string, cwd: string): string =>
  execFileSync('sh', ['-ec', script], { cwd, encoding: 'utf8' });
