import { readCommandLine } from '@brine/command';
import { ConfigError } from '@brine/config';
import { terminalSafe } from '@brine/output';
import { listSls } from '@brine/render';
import { describeFinding, Findings, partMessage, type Severity } from '../check/findings.ts';
import { readMapping } from '../check/minions.ts';
import { openSite, SITE_FLAGS, type Site, wantsJson } from '../check/site.ts';
import { TreeCheck } from '../check/trees.ts';
import { reportUnloaded } from '../check/unloaded.ts';

const FLAGS = {
  id: { names: '--id ID', doc: 'Check for this minion alone. Default: each known minion.' },
  pillar: { names: '--pillar FILE', doc: 'The pillar, in YAML or JSON, instead of rendering one.' },
  sls: { names: '--sls NAMES', doc: 'Check these SLS names or globs, separated by commas, instead of the highstate.' },
  strict: { names: '--strict', doc: 'Exit with 1 for a warning too.' },
  ...SITE_FLAGS,
} as const;

const EXIT = { sound: 0, faulty: 1, unjudged: 2 };

const counted = (count: number, noun: string): string => `${count} ${noun}${count === 1 ? '' : 's'}`;

/** What keeps the trees from being judged at all. */
async function obstacleIn({ files, partial }: Site): Promise<string | undefined> {
  if (partial) return 'The states were not checked, as gitfs was not fetched. Give --execute, or checkouts as folders.';
  for (const saltenv of await files.environments()) if ((await listSls(files, saltenv)).length > 0) return undefined;
  return 'No states were checked: there is no SLS file in the roots.';
}

export async function check(words: string[]): Promise<number> {
  const { given, positionals } = readCommandLine(
    { name: 'brine check', usage: '[CONFIG_DIR] [TREE...] [options]', flags: FLAGS },
    words,
  );
  const json = wantsJson(given);
  const findings = new Findings();
  const site = await openSite(given, positionals, findings).catch((error: unknown) => {
    if (!(error instanceof ConfigError)) throw error;
    findings.add('error', partMessage(error.message));
  });
  const obstacle = site ? await obstacleIn(site) : 'No states were checked, as the configuration cannot be read.';
  for (const message of [site?.unreadTops, obstacle])
    if (message) findings.add('unchecked', { file: null, line: null, message });
  if (site) await reportUnloaded(site.files, findings);
  const subjects = site && !obstacle ? await site.subjects(given.id) : [];
  let unrendered: string[] = [];
  if (site && !obstacle) {
    const trees = new TreeCheck(site, findings);
    const pillar = given.pillar ? await readMapping(given.pillar) : undefined;
    const patterns = given.sls?.split(',').map((name) => name.trim());
    for (const subject of subjects) await trees.check(subject, { pillar, patterns });
    unrendered = await trees.finish(!patterns);
  }

  const found = findings.list();
  const count = (wanted: Severity): number => found.filter(({ severity }) => severity === wanted).length;
  const errors = count('error');
  const warnings = count('warning');
  const unchecked = count('unchecked');
  const guessedGrains = subjects.some(({ guessed }) => guessed);
  if (json) {
    const report = { errors, warnings, unchecked, minions: subjects.map(({ id }) => id), guessedGrains, unrendered };
    process.stdout.write(`${JSON.stringify({ ...report, findings: found }, null, 2)}\n`);
  } else {
    const lines = found.map((finding) => describeFinding(subjects.length > 1 ? finding : { ...finding, minions: [] }));
    if (guessedGrains) lines.push("No grains were known, so this machine's were used. See --grains and --minions.");
    if (unrendered.length > 0 && !given.sls) {
      lines.push(
        `Only the syntax was checked of ${counted(unrendered.length, 'SLS file')} that no render reached. See --sls.`,
      );
    }
    const tally = `${counted(errors, 'error')}, ${counted(warnings, 'warning')}, ${unchecked} unchecked`;
    process.stdout.write(
      `${terminalSafe([...lines, `${tally}, for ${counted(subjects.length, 'minion')}.`].join('\n'))}\n`,
    );
  }
  if (errors > 0 || (given.strict && warnings > 0)) return EXIT.faulty;
  return unchecked > 0 ? EXIT.unjudged : EXIT.sound;
}
