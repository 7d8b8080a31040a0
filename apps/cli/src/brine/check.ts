import { readCommandLine } from '@brine/command';
import { ConfigError } from '@brine/config';
import { MANAGED_FAMILIES } from '@brine/modules/package-managers';
import { terminalSafe } from '@brine/output';
import { listSls } from '@brine/render';
import { Findings, partMessage } from '../check/findings.ts';
import { Inventory } from '../check/inventory.ts';
import { checkMasterConfig } from '../check/master-config.ts';
import { readMapping } from '../check/minions.ts';
import { describeReport, reportOf } from '../check/report.ts';
import { openSite, SITE_FLAGS, type Site, type Subject, wantsJson } from '../check/site.ts';
import { TreeCheck } from '../check/trees.ts';

const FLAGS = {
  id: { names: '--id ID', doc: 'Check for this minion alone. Default: each known minion.' },
  pillar: { names: '--pillar FILE', doc: 'The pillar, in YAML or JSON, instead of rendering one.' },
  sls: { names: '--sls NAMES', doc: 'Check these SLS names or globs, separated by commas, instead of the highstate.' },
  strict: { names: '--strict', doc: 'Exit with 1 for a warning too.' },
  blockers: { names: '--blockers', doc: 'Show only what blocks a move from Salt, and exit by the verdict.' },
  ...SITE_FLAGS,
} as const;

const EXIT = { sound: 0, faulty: 1, unjudged: 2 };

const EXIT_BY_VERDICT = { go: EXIT.sound, 'no-go': EXIT.faulty, undecided: EXIT.unjudged };

/** What keeps the trees from being judged at all. */
async function obstacleIn({ files, partial }: Site): Promise<string | undefined> {
  if (partial) return `The states were not checked, as ${partial}.`;
  for (const saltenv of await files.environments()) if ((await listSls(files, saltenv)).length > 0) return undefined;
  return 'No states were checked: there is no SLS file in the roots.';
}

/** The system of a minion that has to keep Salt's minion. A proxy's is its device's, and a missing grain says nothing. */
function unservedSystemOf({ grains, guessed }: Subject): string | undefined {
  const [kernel, family] = ['kernel', 'os_family'].map((name) => grains.get(name));
  if (guessed || typeof kernel !== 'string' || kernel === 'proxy') return undefined;
  if (kernel !== 'Linux') return kernel;
  return typeof family === 'string' && !MANAGED_FAMILIES.includes(family) ? family : undefined;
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
    findings.block(partMessage(error.message));
  });
  const obstacle = site ? await obstacleIn(site) : 'No states were checked, as the configuration cannot be read.';
  for (const message of [site?.unreadTops, obstacle])
    if (message) findings.add('unchecked', { file: null, line: null, message });
  const inventory = site ? await Inventory.take(site) : undefined;
  if (site && inventory) await checkMasterConfig(site, findings, inventory);
  const subjects = site ? await site.subjects(given.id) : [];
  for (const subject of subjects) {
    const system = unservedSystemOf(subject);
    if (system) inventory?.notePlatform(subject, system);
  }
  let unrendered: string[] = [];
  if (site && !obstacle) {
    const trees = new TreeCheck(site, findings);
    const pillar = given.pillar ? await readMapping(given.pillar) : undefined;
    const patterns = given.sls?.split(',').map((name) => name.trim());
    for (const subject of subjects) {
      // Salt's minion renders its own states, so only its pillar is Brine's to make.
      await trees.check(subject, { pillar, patterns, pillarOnly: unservedSystemOf(subject) !== undefined });
    }
    unrendered = await trees.finish(!patterns);
  }

  const report = reportOf(inventory?.list() ?? [], findings.list(), {
    minions: obstacle ? [] : subjects.map(({ id }) => id),
    guessedGrains: !obstacle && subjects.some(({ guessed }) => guessed),
    unrendered,
    notes: site?.notes ?? [],
  });
  const text = json
    ? JSON.stringify(report, null, 2)
    : terminalSafe(describeReport(given.sls ? { ...report, unrendered: [] } : report, given.blockers === true));
  process.stdout.write(`${text}\n`);
  if (given.blockers) return EXIT_BY_VERDICT[report.verdict];
  if (report.errors + report.blockers > 0 || (given.strict && report.warnings > 0)) return EXIT.faulty;
  return report.verdict === 'go' ? EXIT.sound : EXIT.unjudged;
}
