import { existsSync, mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { createContext } from '@brine/execution';
import { Roots } from '@brine/files';
import { type Agent, bindArguments, type Context, type Plan } from '@brine/sdk';
import { Dict, dict, mergeInto, type PlainRecord, toJs, toValue } from '@brine/value';
import { expect, onTestFinished } from 'vitest';
import { catalog } from '../catalog.ts';
import { walk } from '../shared/fs/paths.ts';

interface Setup {
  /** Written below the scratch folder. `states/` is the base environment. */
  files?: Record<string, string | Uint8Array>;
  opts?: PlainRecord;
  grains?: PlainRecord;
  pillar?: PlainRecord;
  agent?: Partial<Agent>;
}

/** A context on a scratch folder that lasts for one test. */
export function testContext(setup: Setup = {}) {
  const root = realpathSync(mkdtempSync(join(tmpdir(), 'brine-test-')));
  onTestFinished(() => rmSync(root, { recursive: true, force: true }));
  for (const [name, content] of Object.entries(setup.files ?? {})) {
    mkdirSync(dirname(join(root, name)), { recursive: true });
    writeFileSync(join(root, name), content);
  }
  const logged: string[] = [];
  const grains = dict({ id: 'web1', kernel: 'Linux', os: 'Debian', os_family: 'Debian', ...setup.grains });
  const context = createContext(catalog, {
    jid: '20260101000000000000',
    opts: dict({
      id: 'web1',
      cachedir: join(root, 'cache'),
      __data_dir: join(root, 'data'),
      pki_dir: join(root, 'pki'),
      config_dir: join(root, 'etc'),
      ...setup.opts,
    }),
    grains,
    files: new Roots(new Map([['base', [join(root, 'states')]]])),
    log: (level, message) => logged.push(`${level}: ${message}`),
    signal: new AbortController().signal,
    agent: {
      currentPillar: async () => ({ data: dict(setup.pillar), secrets: [] }),
      freshPillar: async ({ override }) => ({
        data: mergeInto(dict(setup.pillar), override ?? new Dict()),
        secrets: [],
      }),
      refreshPillar: async () => {},
      refreshGrains: async () => grains,
      runningJobs: async () => [],
      signalJob: async () => false,
      lockStateRun: async () => {},
      fireEvent: async () => false,
      askMaster: async () => null,
      setEnvironment: async () => {},
      reportProgress: async () => {},
      ...setup.agent,
    },
  });
  return { context, root, logged };
}

export interface RunOptions {
  test?: boolean;
  /** False for a state that acts on every run, as a command does: it is not planned again. */
  replan?: boolean;
}

/** What is in `data_dir`, and when each was last changed. */
function storedBy({ options }: Context): string[] {
  const folder = options.__data_dir;
  if (!folder || !existsSync(folder)) return [];
  return Array.from(walk(folder), ({ path, stats }) => `${path} ${stats.ino} ${stats.ctimeMs}`);
}

/**
 * Plans one state function and, unless `test` is set, applies it, without the engine. Asserts that planning stores
 * nothing, and that planning again after a success finds nothing to do.
 */
export async function runState(context: Context, name: string, args: PlainRecord, options: RunOptions = {}) {
  const state = await context.states.resolve(name, context);
  async function makePlan(): Promise<Plan> {
    const before = storedBy(context);
    const made = await state.plan(bindArguments(name, state.params, [], dict(args)).args, context);
    expect(storedBy(context), `${name} wrote while it planned`).toEqual(before);
    return made;
  }
  const plan = await makePlan();
  if (!options.test) await plan.remember?.();
  if (plan.kind !== 'pending' || options.test) {
    const result = plan.kind === 'pending' ? null : plan.kind === 'settled';
    return { result, comment: plan.comment, changes: toJs(toValue(plan.changes ?? {})) };
  }
  const { result = true, comment, changes = {} } = await plan.apply().finally(() => context.facts.clear());
  if (result && options.replan !== false) {
    const again = await makePlan();
    expect(again.kind, `${name} is not settled after it was applied: ${again.comment}`).toBe('settled');
  }
  return { result, comment, changes: toJs(toValue(changes)) };
}
