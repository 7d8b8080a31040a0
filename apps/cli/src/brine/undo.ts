import {
  COMMON_FLAGS,
  COMPOUND_FLAG,
  complain,
  configRequest,
  OUTPUT_FLAGS,
  outputOverrides,
  Printer,
  readCommandLine,
  readTarget,
  TARGET_FLAGS,
  type TargetChoice,
  UsageError,
} from '@brine/command';
import { saltsWords } from '@brine/command/jobs';
import { JobWatch } from '@brine/command/master';
import { loadMasterConfig, type MasterConfig } from '@brine/config';
import type { Credentials } from '@brine/protocol/admin';
import { isRefusal, Refusal } from '@brine/runtime';
import { compareText, Dict, dict, isDict, type Value } from '@brine/value';
import { EAUTH_FLAGS, readCredentials } from '../eauth.ts';
import { confirm } from '../keys/confirm.ts';

const FLAGS = {
  yes: { names: '-y --yes', doc: 'Do not ask first.' },
  test: { names: '--test', doc: 'Only show what would be done.' },
  ...EAUTH_FLAGS,
  ...TARGET_FLAGS,
  ...COMPOUND_FLAG,
  ...OUTPUT_FLAGS,
  config_dir: COMMON_FLAGS.config_dir,
  help: COMMON_FLAGS.help,
} as const;

interface Answer {
  value: Value;
  retcode: number;
}

/** Those that the job may have run on. */
async function targetsOf(jid: string, config: MasterConfig, credentials?: Credentials): Promise<TargetChoice> {
  const watch = new JobWatch(config, credentials);
  const job = await watch.attach(jid);
  watch.close();
  const unreached = new Set(job.unreached);
  const target = job.targets.filter((id) => !unreached.has(id));
  if (target.length === 0) throw new Refusal('no-match', `Job ${jid} has not run on any minion`);
  return { target, targetType: 'list' };
}

const hasWork = ({ value }: Answer): boolean =>
  isDict(value) && [...value.values()].some((step) => isDict(step) && step.get('result') === null);

export async function undo(words: string[]): Promise<number> {
  const { given, positionals } = readCommandLine(
    { name: 'brine undo', usage: "JID ['<target>'] [options]", flags: FLAGS },
    words,
  );
  const [jid = '', targetText, extra] = positionals;
  if (!jid) throw new UsageError("Name the job to undo, by the id that 'brine history' shows");
  if (!/^\d{20}$/.test(jid)) throw new UsageError(`A job id has 20 digits, and '${jid}' does not`);
  if (extra !== undefined) throw new UsageError('Name one target, in quotes if it is a glob');
  const config = await loadMasterConfig(configRequest(given, outputOverrides(given)));
  const printer = new Printer(given, config);
  const credentials = await readCredentials(given, config);

  async function ask(target: TargetChoice, test: boolean): Promise<Map<string, Answer>> {
    const watch = new JobWatch(config, credentials);
    const calls = [{ fun: 'state.undo', args: [jid], kwargs: dict({ test }) }];
    const graceSeconds = config.settings.timeout;
    const job = await watch.submit({ ...target, calls, graceSeconds, sudoUser: process.env.SUDO_USER, watch: true });
    const answers = new Map<string, Answer>();
    for (const id of job.unknown) answers.set(id, { value: 'There is no accepted key with this id.', retcode: 1 });
    for await (const batch of watch.news()) {
      for (const { report, value } of batch) {
        answers.set(report.id, {
          value: value === undefined ? saltsWords(report) : value,
          retcode: report.retcode ?? 1,
        });
      }
    }
    return answers;
  }

  async function show(answers: Map<string, Answer>): Promise<number> {
    const sorted = [...answers].sort(([a], [b]) => compareText(a, b));
    const retcodes = new Map(sorted.map(([id, { retcode }]) => [id, retcode]));
    const code = Number(sorted.some(([, { retcode }]) => retcode !== 0));
    const all = new Dict(sorted.map(([id, { value }]) => [id, value]));
    await printer.write(await printer.format(all, 'highstate', code, retcodes));
    return code;
  }

  const target = targetText === undefined ? await targetsOf(jid, config, credentials) : readTarget(targetText, given);
  const preview = await ask(target, true).catch((error) => {
    if (targetText !== undefined || !isRefusal(error, 'no-match')) throw error;
    throw new Refusal('no-match', `Job ${jid} ran on the master, or on minions whose keys are gone. Name a state run.`);
  });
  const ids = [...preview].filter(([, answer]) => hasWork(answer)).map(([id]) => id);
  if (given.test || ids.length === 0) return show(preview);
  // A program that reads the output gets one document.
  if (!given.yes || printer.isProse) await show(preview);
  if (!given.yes && !(await confirm(false, printer))) {
    complain('Nothing was undone.');
    return 1;
  }
  return show(new Map([...preview, ...(await ask({ target: ids, targetType: 'list' }, false))]));
}
