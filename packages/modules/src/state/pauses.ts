// An operator's holds on a running state run. They are in a file for each job, which the run reads before each state.
import { existsSync, readFileSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { makePrivateFolder, unlessMissingSync, writeDurably } from '@brine/runtime';
import { ArgumentError, type Context, defineFunction, ExecutionError, type ExecutionFunction, param } from '@brine/sdk';
import { Dict, dict, str } from '@brine/value';
import { namesIn } from '../shared/fs/paths.ts';
import { cacheFolder } from '../shared/os/data-folder.ts';
import { withLock } from '../shared/os/lock.ts';

const EVERY_STATE = '__all__';
const LOOK_MS = 200;

type Holds = Map<string, { kill?: boolean; duration?: number }>;

const folderOf = (context: Context): string => cacheFolder(context, 'state_pause');
const readHolds = (path: string): Holds =>
  new Map(JSON.parse(unlessMissingSync(() => readFileSync(path, 'utf8')) ?? '[]'));

/** Gives the test that a run makes before each state: it waits while the run is paused, and is false if it is to end. */
export function gateOf(context: Context): (id: string) => Promise<boolean> {
  const path = join(folderOf(context), context.job.jid);
  return async (id) => {
    const started = performance.now();
    for (let looks = 0; existsSync(path); looks++) {
      const holds = readHolds(path);
      const applying = [holds.get(id), holds.get(EVERY_STATE)].filter((hold) => hold !== undefined);
      if (applying.some(({ kill }) => kill)) return false;
      if (applying.every(({ duration }) => duration && performance.now() - started >= 1000 * duration)) break;
      if (looks === 0) await context.agent.reportProgress(context.secrets.mask(`paused before ${id}`));
      await sleep(LOOK_MS, undefined, { signal: context.signal });
    }
    return true;
  };
}

/** Drops the holds of jobs that have ended, and gives the jobs that run. */
async function sweep(context: Context): Promise<string[]> {
  const folder = folderOf(context);
  makePrivateFolder(folder);
  const held = namesIn(folder).filter((name) => /^\d+$/.test(name));
  const running = (await context.agent.runningJobs()).map(({ jid }) => jid);
  for (const jid of held) if (!running.includes(jid)) await rm(join(folder, jid), { force: true });
  return running;
}

async function editHolds(context: Context, jid: string, edit: (holds: Holds) => void): Promise<null> {
  if (!/^\d+$/.test(jid)) throw new ArgumentError(`'${jid}' is not a job id`);
  if (!(await sweep(context)).includes(jid)) throw new ExecutionError(`The job ${jid} is not running on ${context.id}`);
  const path = join(folderOf(context), jid);
  await withLock(context, 'state_pause', async () => {
    const holds = readHolds(path);
    edit(holds);
    await writeDurably(path, JSON.stringify([...holds]));
  });
  return null;
}

const place = {
  jid: param.text('The job.'),
  state_id: param.text('The ID of a state. Default: whichever comes next.').default(EVERY_STATE),
};

export const pauseFunctions: Record<string, ExecutionFunction> = {
  pause: defineFunction({
    doc: 'Has a state run wait before a state, until `state.resume`.',
    params: { ...place, duration: param.int('Go on after so many seconds.').optional() },
    run: ({ jid, state_id, duration }, context) =>
      editHolds(context, jid, (holds) =>
        holds.set(state_id, { ...holds.get(state_id), ...(duration && { duration }) }),
      ),
  }),
  resume: defineFunction({
    doc: 'Undoes `state.pause` and `state.soft_kill`, for one state or for all.',
    params: place,
    run: ({ jid, state_id }, context) =>
      editHolds(context, jid, (holds) => (state_id === EVERY_STATE ? holds.clear() : holds.delete(state_id))),
  }),
  soft_kill: defineFunction({
    doc: 'Has a state run end before a state. The state that is running is finished.',
    params: place,
    run: ({ jid, state_id }, context) => editHolds(context, jid, (holds) => holds.set(state_id, { kill: true })),
  }),
  get_pauses: defineFunction({
    doc: 'The pauses of running jobs.',
    params: { jid: param.list('Only these jobs.').optional() },
    async run(args, context) {
      const jids = (await sweep(context)).filter((jid) => args.jid?.map(str).includes(jid) ?? true);
      const all = jids.map((jid) => [jid, dict(Object.fromEntries(readHolds(join(folderOf(context), jid))))] as const);
      return new Dict(all.filter(([, holds]) => holds.size > 0));
    },
  }),
};
