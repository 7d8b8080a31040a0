import { constants } from 'node:os';
import { resolve } from 'node:path';
import { COMMON_FLAGS, type Given, readCommandLine } from '@brine/command';
import { ConfigError, loadMinionConfig, resolveConfigDir } from '@brine/config';
import { terminalSafe } from '@brine/output';
import { SecretNames, Secrets } from '@brine/runtime';
import { BrineError, dict, type PlainRecord } from '@brine/value';
import { readMapping } from '../check/minions.ts';
import { SITE_FLAGS, wantsJson } from '../check/site.ts';
import { Comparison } from '../compare/differences.ts';
import { brineDryRun, saltDryRun } from '../compare/dry-runs.ts';
import { type Answer, describeAnswer, describeGroups, groupAnswers } from '../compare/report.ts';
import { findSaltPython, SaltProcess } from '../compare/salt-process.ts';
import { saltUpstream } from '../compare/salt-upstream.ts';
import { Scratch } from '../compare/scratch.ts';

const FLAGS = {
  local: { names: '--local', doc: "Use this machine's own states and pillar, and no master." },
  file_root: { names: '--file-root DIR', doc: 'A state tree, with --local. May be repeated.', repeats: true },
  pillar_root: { names: '--pillar-root DIR', doc: 'A pillar tree, with --local. May be repeated.', repeats: true },
  salt_python: { names: '--salt-python PATH', doc: "Salt's Python. Default: that of its salt-call." },
  group: { names: '--group FILE', doc: "Compare nothing, and group the fleet's answers that salt has saved." },
  out: SITE_FLAGS.out,
  config_dir: COMMON_FLAGS.config_dir,
  help: COMMON_FLAGS.help,
} as const;

const EXIT = { same: 0, different: 1, failed: 2 };

function overridesOf({ local, file_root, pillar_root }: Given<typeof FLAGS>): PlainRecord {
  const roots = (folders?: string[]): PlainRecord | undefined =>
    folders && { base: folders.map((path) => resolve(path)) };
  return { file_client: local && 'local', file_roots: roots(file_root), pillar_roots: roots(pillar_root) };
}

async function compareHere(given: Given<typeof FLAGS>, sls: string[]): Promise<Answer> {
  const overrides = overridesOf(given);
  const config = await loadMinionConfig({ configDir: resolveConfigDir(given.config_dir), overrides: dict(overrides) });
  const python = given.salt_python ?? findSaltPython();
  // The scratch folder goes when the process exits, which a signal by itself would not let it do.
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP'] as const) {
    process.once(signal, () => process.exit(128 + constants.signals[signal]));
  }
  const setting = { config, scratch: new Scratch(), sls };
  const secrets = new Secrets([], new SecretNames(config.opts));
  const salt = new SaltProcess(python, setting.scratch.temporary);
  try {
    const theirs = await saltDryRun(salt, setting, overrides);
    const upstream = config.settings.file_client === 'local' ? undefined : await saltUpstream(salt, theirs.pillar);
    const comparison = new Comparison(theirs, await brineDryRun(setting, upstream, secrets), secrets);
    const about = { id: theirs.id, salt: theirs.version, states: comparison.states };
    const problem = comparison.commonFailure;
    if (problem) return { verdict: 'failed', ...about, differences: [], problem };
    const differences = await comparison.differences();
    return { verdict: differences.length > 0 ? 'different' : 'same', ...about, differences };
  } finally {
    await salt.close();
  }
}

function answerTo(error: unknown): Answer {
  if (!(error instanceof BrineError)) throw error;
  const lines = [new Secrets().mask(error.message.replace(/\n.*/s, ''))];
  if (!(error instanceof ConfigError)) return { verdict: 'failed', differences: [], problem: lines };
  const subject = "Brine does not take the minion's configuration";
  return { verdict: 'different', differences: [{ kind: 'compile', subject, detail: lines }] };
}

export async function compare(words: string[]): Promise<number> {
  const { given, positionals } = readCommandLine(
    { name: 'brine compare', usage: '[SLS...] [options]', flags: FLAGS },
    words,
  );
  const json = wantsJson(given);
  const print = (data: object, text: string): boolean =>
    process.stdout.write(`${json ? JSON.stringify(data) : terminalSafe(text)}\n`);
  if (given.group) {
    const groups = groupAnswers(await readMapping(given.group));
    print(groups, describeGroups(groups));
    return EXIT[groups.verdict];
  }
  const answer = await compareHere(given, positionals).catch(answerTo);
  print(answer, describeAnswer(answer));
  return EXIT[answer.verdict];
}
