import { resolve } from 'node:path';
import {
  COMMON_FLAGS,
  COMPOUND_FLAG,
  complain,
  configRequest,
  durationFlag,
  type Given,
  OUTPUT_FLAGS,
  outputOverrides,
  Printer,
  ROLLOUT_FLAGS,
  readCommandLine,
  readRollout,
  readTarget,
  TARGET_FLAGS,
  UsageError,
} from '@brine/command';
import { showJob } from '@brine/command/jobs';
import { askRunner, connectToMaster, JobWatch } from '@brine/command/master';
import { loadMasterConfig, type MasterConfig } from '@brine/config';
import { formatOutput, terminalSafe } from '@brine/output';
import type { Credentials } from '@brine/protocol/admin';
import { Dict, dict, isDict, type PlainRecord, str, type Value } from '@brine/value';
import { EAUTH_FLAGS, readCredentials } from '../eauth.ts';
import { confirm } from '../keys/confirm.ts';

const SHARED_FLAGS = {
  ...EAUTH_FLAGS,
  ...OUTPUT_FLAGS,
  config_dir: COMMON_FLAGS.config_dir,
  help: COMMON_FLAGS.help,
} as const;

const PLAN_FLAGS = {
  ref: { names: '--ref REF', doc: 'Plan this branch, tag or commit of gitfs, in the place of the live files.' },
  file_root: { names: '--file-root DIR', doc: 'Plan this folder, in the place of file_roots.', repeats: true },
  pillar_ref: { names: '--pillar-ref REF', doc: 'As --ref, for git_pillar.' },
  pillar_root: { names: '--pillar-root DIR', doc: 'As --file-root, for pillar_roots.', repeats: true },
  saltenv: { names: '--saltenv NAME', doc: 'The environment to take states from.' },
  pillarenv: { names: '--pillarenv NAME', doc: 'The environment to take the pillar from.' },
  wait: { names: '-t --timeout TIME', doc: 'How long to wait for the dry runs. Default: 10m.' },
  ...TARGET_FLAGS,
  ...COMPOUND_FLAG,
  ...SHARED_FLAGS,
  output: { ...OUTPUT_FLAGS.output, doc: 'json, yaml, or markdown for a pull request. Default: text.' },
} as const;

const APPROVE_FLAGS = { yes: { names: '-y --yes', doc: 'Do not ask first.' }, ...SHARED_FLAGS } as const;

const APPLY_FLAGS = {
  async: { names: '--async', doc: 'Print the jid, and leave the job running.' },
  revert_in: {
    names: '--revert-in TIME',
    doc: 'Each minion undoes the run unless it can reach a master within this time.',
  },
  queue_for: { names: '--queue-for TIME', doc: 'Hold the job for offline minions, for a time such as 2h.' },
  ...ROLLOUT_FLAGS,
  ...APPROVE_FLAGS,
} as const;

interface Session {
  config: MasterConfig;
  credentials: Credentials | undefined;
  printer: Printer;
  run(fun: string, kwargs: PlainRecord): Promise<{ value: Dict; retcode: number }>;
}

async function openSession(given: Given<typeof SHARED_FLAGS>): Promise<Session> {
  const config = await loadMasterConfig(configRequest(given, outputOverrides(given)));
  const printer = new Printer(given, config);
  const credentials = await readCredentials(given, config);
  const { master } = await connectToMaster(config, {}, credentials);
  return {
    config,
    credentials,
    printer,
    async run(fun, kwargs) {
      const { value, retcode } = await askRunner(master, { fun, args: [], kwargs: dict(kwargs) });
      return { value: isDict(value) ? value : new Dict(), retcode };
    },
  };
}

function readId([id, ...more]: string[]): string {
  if (id === undefined || more.length > 0) throw new UsageError("Name one plan, by the id that 'brine plan' gave");
  return id;
}

async function showAndAsk(plan: Dict, { printer }: Session): Promise<boolean> {
  const text = await formatOutput('plan', plan.copy().set('status', 'asking'), { terminal: true });
  printer.say(`${[...text].join('')}\n`);
  if (await confirm(false, printer)) return true;
  complain('Nothing was done. To go ahead without being asked, pass --yes.');
  return false;
}

export async function plan(words: string[]): Promise<number> {
  const command = { name: 'brine plan', usage: "'<target>' [SLS...] [options]", flags: PLAN_FLAGS };
  const { given, positionals } = readCommandLine(command, words);
  const [targetText, ...names] = positionals;
  const { target, targetType, delimiter } = readTarget(targetText, given);
  const argument = names.find((name) => name.includes('='));
  if (argument) throw new UsageError(`'${argument}' is no SLS name: a plan takes no arguments, only flags`);
  const timeout = durationFlag('--timeout', given.wait);
  const { printer, run } = await openSession(given);
  const { ref, pillar_ref, saltenv, pillarenv } = given;
  const { value, retcode } = await run('plan.create', {
    ...{ tgt: target, tgt_type: targetType, delimiter, mods: names.join(',') },
    ...{ ref, pillar_ref, saltenv, pillarenv, timeout },
    file_root: given.file_root?.map((folder) => resolve(folder)),
    pillar_root: given.pillar_root?.map((folder) => resolve(folder)),
  });
  await printer.print(value, 'plan');
  return retcode;
}

export async function approve(words: string[]): Promise<number> {
  const command = { name: 'brine approve', usage: 'PLAN [options]', flags: APPROVE_FLAGS };
  const { given, positionals } = readCommandLine(command, words);
  const id = readId(positionals);
  const session = await openSession(given);
  if (!given.yes && !(await showAndAsk((await session.run('plan.show', { id })).value, session))) return 1;
  const { value } = await session.run('plan.approve', { id });
  const fields = Object.fromEntries(Array.from(value, ([name, field]) => [str(name), field]));
  await session.printer.answer(`${id} is approved. To apply it: brine apply ${id}`, fields);
  return 0;
}

/** One document for a program: the jid, and each minion's result and return code. */
async function printResults(watch: JobWatch, head: Dict, printer: Printer): Promise<number> {
  const results = new Dict();
  const retcodes = new Dict();
  for await (const batch of watch.news()) {
    for (const { report, value } of batch) {
      results.set(report.id, value ?? `Minion did not return. [${report.detail ?? report.state}]`);
      retcodes.set(report.id, report.state === 'returned' ? (report.retcode ?? 0) : 1);
    }
  }
  const { rollout } = watch;
  await printer.print(new Dict([...head, ...dict({ return: results, retcodes, rollout: rollout ?? undefined })]));
  // A result does not say whether its minion was healthy afterwards.
  return Number(Boolean(rollout?.failures.length) || [...retcodes.values()].some((retcode) => retcode !== 0));
}

export async function apply(words: string[]): Promise<number> {
  const command = { name: 'brine apply', usage: 'PLAN [options]', flags: APPLY_FLAGS };
  const { given, positionals } = readCommandLine(command, words);
  const id = readId(positionals);
  const session = await openSession(given);
  const { config, credentials, printer, run } = session;
  // A mistake in the flags is told before the question.
  const { batch } = readRollout(given, config);
  durationFlag('--revert-in', given.revert_in);
  const queue_for = durationFlag('--queue-for', given.queue_for);
  const { value: saved } = await run('plan.show', { id });
  if (
    saved.get('status') === 'empty' &&
    [saved.get('unplanned') ?? [], saved.get('failures') ?? []].flat().length === 0
  ) {
    await printer.answer(`${id} has nothing to apply.`, { id, jid: null });
    return 0;
  }
  // The master says why any other cannot be applied.
  if (saved.get('status') === 'ready' && !given.yes && !(await showAndAsk(saved, session))) return 1;

  const rollout = Object.keys(ROLLOUT_FLAGS).map((name) => [name, given[name as keyof typeof ROLLOUT_FLAGS]]);
  const { value: started } = await run('plan.apply', {
    id,
    ...Object.fromEntries(rollout),
    revert_in: given.revert_in,
    queue_for,
    failhard: given.failhard || (batch && config.settings.failhard),
  });
  const jid = str(started.get('jid') ?? '');
  const unknown: Value[] = [started.get('unknown') ?? []].flat();
  for (const minion of unknown) complain(`${terminalSafe(str(minion))}: there is no accepted key with this id`);
  if (given.async) {
    await printer.answer(`Applying ${id} as job ${jid}`, { id, jid });
    return 0;
  }
  const watch = new JobWatch(config, credentials);
  await watch.attach(jid);
  printer.say(`Applying ${id} as job ${jid}\n`);
  const code = await (printer.isProse ? showJob(watch, printer, {}) : printResults(watch, dict({ id, jid }), printer));
  return Number(code !== 0 || unknown.length > 0);
}
