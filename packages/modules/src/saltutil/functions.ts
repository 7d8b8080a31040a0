import { readdir, rm } from 'node:fs/promises';
import { constants } from 'node:os';
import { join } from 'node:path';
import { KeyFolder } from '@brine/crypto';
import { extensionFiles } from '@brine/extensions';
import { unlessMissing } from '@brine/runtime';
import {
  type Context,
  defineFunction,
  ExecutionError,
  type ExecutionFunction,
  type ExecutionModule,
  param,
  type RunningJob,
} from '@brine/sdk';
import type { PlainRecord } from '@brine/value';
import { matchesGlob } from '@brine/value/glob';
import { masterFunctions } from '../orchestration/on-master.ts';
import { MINION_KINDS, syncFunctions, syncParams } from './sync.ts';

const { SIGKILL, SIGTERM } = constants.signals;

const jid = param.text('The job id.');
const shown = (job: RunningJob): PlainRecord => ({ ...job, ret: '' });

async function signalJob(context: Context, id: string, signal: number): Promise<string> {
  const job = (await context.agent.runningJobs()).find((running) => running.jid === id);
  return job && (await context.agent.signalJob(id, signal))
    ? `Signal ${signal} sent to job ${id} at pid ${job.pid}`
    : '';
}

function stopper(signal: number, name: string): ExecutionFunction {
  return defineFunction({
    doc: `Stops a job, with ${name} to the process groups that it started.`,
    params: { jid },
    inline: true,
    controlsDaemon: true,
    run: (args, context) => signalJob(context, args.jid, signal),
  });
}

function allStopper(signal: number, name: string): ExecutionFunction {
  return defineFunction({
    doc: `Stops every job, with ${name}.`,
    params: {},
    inline: true,
    controlsDaemon: true,
    run: async (_, context) =>
      Promise.all((await context.agent.runningJobs()).map((job) => signalJob(context, job.jid, signal))),
  });
}

const refreshPillar = defineFunction({
  doc: 'Renders the pillar anew. If that fails, so does the call, and the last good pillar stays.',
  controlsDaemon: true,
  params: {
    wait: param.ignored('It always waits.'),
    timeout: param.ignored('Rendering has its own limit.'),
    clean_cache: syncParams.clean_pillar_cache,
  },
  inline: true,
  run: (_, { agent }) => agent.refreshPillar().then(() => true),
});

export const saltutilFunctions: ExecutionModule = {
  doc: "The minion's jobs, and its view of its grains and pillar.",
  onDevice: true,
  functions: {
    ...masterFunctions,
    running: defineFunction({
      doc: "The jobs that the minion's daemon is running.",
      controlsDaemon: true,
      params: {},
      inline: true,
      run: async (_, { agent }) => (await agent.runningJobs()).map(shown),
    }),
    is_running: defineFunction({
      doc: 'The running jobs of a function.',
      controlsDaemon: true,
      params: { fun: param.text('Its name, or a glob.') },
      inline: true,
      run: async ({ fun }, { agent }) =>
        (await agent.runningJobs()).filter((job) => matchesGlob(job.fun, fun)).map(shown),
    }),
    find_job: defineFunction({
      doc: 'A running job, or an empty mapping.',
      controlsDaemon: true,
      params: { jid },
      inline: true,
      run: async (args, { agent }) =>
        (await agent.runningJobs()).filter((job) => job.jid === args.jid).map(shown)[0] ?? {},
    }),
    signal_job: defineFunction({
      doc: 'Sends a signal to the programs that a job has started. TERM, INT and KILL also stop the job.',
      controlsDaemon: true,
      params: { jid, sig: param.int("The signal's number.") },
      inline: true,
      run: (args, context) => signalJob(context, args.jid, args.sig),
    }),
    term_job: stopper(SIGTERM, 'TERM'),
    kill_job: stopper(SIGKILL, 'KILL'),
    term_all_jobs: allStopper(SIGTERM, 'TERM'),
    kill_all_jobs: allStopper(SIGKILL, 'KILL'),

    refresh_pillar: refreshPillar,
    pillar_refresh: refreshPillar,
    refresh_grains: defineFunction({
      doc: 'Collects the grains anew.',
      controlsDaemon: true,
      params: {
        refresh_pillar: param.flag('Then refresh the pillar.').default(true),
        clean_pillar_cache: syncParams.clean_pillar_cache,
      },
      inline: true,
      run: (args, { agent }) => agent.refreshGrains(args.refresh_pillar).then(() => true),
    }),
    refresh_beacons: defineFunction({
      doc: 'Renders the pillar anew, and with it starts the beacons that are new, have changed or could not start.',
      controlsDaemon: true,
      params: {},
      inline: true,
      run: (_, { agent }) => agent.refreshPillar().then(() => true),
    }),
    refresh_modules: defineFunction({
      doc: 'Does nothing: whether a module can run is decided at each call.',
      controlsDaemon: true,
      params: { async: param.ignored('There is nothing to wait for.') },
      lenient: true,
      inline: true,
      run: () => true,
    }),
    clear_cache: defineFunction({
      doc: 'Empties `cachedir`, apart from backups. Results that wait for the master are kept elsewhere.',
      params: {},
      async run(_, { options }) {
        const folder = options.cachedir;
        for (const name of (await unlessMissing(readdir(folder))) ?? []) {
          if (name !== 'file_backup') await rm(join(folder, name), { recursive: true, force: true });
        }
        return true;
      },
    }),
    list_extmods: defineFunction({
      doc: "The tree's extensions that this minion has synced, by kind.",
      params: {},
      run(_, { opts }) {
        const stems = (kind: string): string[] => [...new Set(extensionFiles(opts, kind).map(({ stem }) => stem))];
        return Object.fromEntries(
          MINION_KINDS.map((kind) => [kind, stems(kind)] as const).filter(([, names]) => names.length > 0),
        );
      },
    }),
    revoke_auth: defineFunction({
      doc: "Has the master delete this minion's key. Call it with salt-call: the master takes no result after that.",
      params: { preserve_minion_cache: param.ignored('Its grains, pillar and mine go with its key.') },
      async run(_, { agent }) {
        const isDeleted = await agent.askMaster('key.revoke', {});
        if (isDeleted === null) throw new ExecutionError('There is no master to ask');
        return isDeleted;
      },
    }),
    regen_keys: defineFunction({
      doc: "Gives the minion a new key, and has it forget the master's. At its next connection the master denies the new key, until the old one is deleted.",
      params: {},
      async run(_, { options }) {
        if (options.__role === 'master')
          throw new ExecutionError("This acts on a minion's keys, and not on the master's");
        await new KeyFolder(options.pki_dir).renewIdentity();
        return null;
      },
    }),
    ...syncFunctions,
  },
};
