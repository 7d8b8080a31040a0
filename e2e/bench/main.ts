import { availableParallelism, cpus } from 'node:os';
import { resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { BIN } from '../support/commands.ts';
import { backupRows } from './backup.ts';
import { compare, type Figures } from './compare.ts';
import { consoleRows } from './console.ts';
import { deviceRows } from './devices.ts';
import { FEATURES } from './features.ts';
import { FILES } from './files.ts';
import { fleetRows, storeRows } from './fleet.ts';
import { HEADLINE } from './headline.ts';
import { historyRows } from './history.ts';
import { note } from './measure.ts';
import { recoveryRows } from './recovery.ts';
import { bigTreeRows, manyJobsRows, type Row } from './scale.ts';
import { sshRows } from './ssh.ts';
import { undoRows } from './undo.ts';
import type { Workload } from './workload.ts';

const WORKLOADS = [...HEADLINE, ...FILES, ...FEATURES];
const USUAL_GOAL = 5;

const COUNTS = {
  minions: '20',
  runs: '7',
  size: '10000',
  files: '50000',
  jobs: '100000',
  devices: '500',
  results: '1000000',
  hosts: '100',
};
const SCALE: Record<string, () => Promise<Row[]>> = {
  fleet: () => fleetRows(count('size'), count('runs')),
  'fleet-redis': () => storeRows('redis', 2, 3 * count('size'), count('runs')),
  'fleet-etcd': () => storeRows('etcd', 1, count('size'), count('runs')),
  'big-tree': () => bigTreeRows(count('files'), count('runs')),
  recovery: () => recoveryRows(count('runs')),
  backup: backupRows,
  devices: () => deviceRows(count('devices')),
  ssh: () => sshRows(count('runs'), count('hosts'), flags.peer && resolve(process.env.INIT_CWD ?? '.', flags.peer)),
  undo: () => undoRows(count('runs')),
  history: () => historyRows(count('results'), count('runs')),
  console: () => consoleRows(count('size'), count('jobs'), count('runs')),
  'many-jobs': () => manyJobsRows(count('jobs')),
};
const NAMES = [...WORKLOADS.map(({ name }) => name), ...Object.keys(SCALE)];

function refuse(problem: string): never {
  const counts = Object.entries(COUNTS).map(([name, usual]) => `[--${name} ${usual}]`);
  note(`${problem}\nUsage: npm run bench -- [--peer DIR] [--scale] [--pause] [--only NAME,...] ${counts.join(' ')}`);
  note(`DIR holds Salt's commands. The names are ${NAMES.join(', ')}.`);
  process.exit(64);
}

function readFlags() {
  const counts = Object.entries(COUNTS).map(([name, usual]) => [name, { type: 'string', default: usual }]);
  const options = {
    peer: { type: 'string' },
    only: { type: 'string' },
    scale: { type: 'boolean' },
    pause: { type: 'boolean' },
  };
  try {
    return parseArgs({ options: { ...options, ...Object.fromEntries(counts) } }).values;
  } catch (error) {
    return refuse(error.message);
  }
}

const flags = readFlags();
const count = (name: keyof typeof COUNTS): number => Number(flags[name]);
const chosen = flags.only?.split(',') ?? NAMES.filter((name) => name in SCALE === Boolean(flags.scale));
for (const name of chosen) if (!NAMES.includes(name)) refuse(`There is no benchmark '${name}'.`);
for (const name in COUNTS) if (!/^[1-9]\d*$/.test(flags[name])) refuse(`--${name} must be a whole number above 0.`);

function printTable(head: string[], rows: string[][]): void {
  for (const cells of [head, head.map(() => '---'), ...rows]) console.log(`| ${cells.join(' | ')} |`);
  console.log();
}

function cellsOf({ name, unit = 'ms', goal = USUAL_GOAL }: Workload, { medians, floor }: Figures): string[] {
  const show = (value: number): string => (Number.isNaN(value) ? 'failed' : `${value.toFixed(1)} ${unit}`);
  const [ours, theirs] = medians;
  const beside = theirs === undefined ? [] : [show(theirs), (theirs / ours).toFixed(1), String(goal)];
  return [name, show(ours), ...beside, show(floor), (ours / floor).toFixed(1)];
}

// It adds 50 ms to every start of Node.
delete process.env.NODE_EXTRA_CA_CERTS;
// The daemons are ended on exit.
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(130));
console.log(
  `${availableParallelism()} cores of ${cpus()[0]?.model}, Node ${process.versions.node}, medians of ${flags.runs}\n`,
);

const workloads = WORKLOADS.filter(({ name }) => chosen.includes(name));
if (workloads.length > 0) {
  const bins = flags.peer ? [BIN, resolve(process.env.INIT_CWD ?? '.', flags.peer)] : [BIN];
  const figures = await compare(workloads, {
    bins,
    minions: count('minions'),
    runs: count('runs'),
    pause: flags.pause,
  });
  const beside = flags.peer ? ['Salt', 'Ratio', 'Goal'] : [];
  const rows = workloads.map((workload) => cellsOf(workload, figures.get(workload)));
  printTable([`Workload, ${flags.minions} minions`, 'Brine', ...beside, 'Floor', 'Brine / floor'], rows);
  if ([...figures.values()].some(({ medians }) => medians.some(Number.isNaN))) process.exitCode = 1;
}
for (const name of Object.keys(SCALE))
  if (chosen.includes(name)) printTable([name, 'Brine', 'Goal'], await SCALE[name]());
process.exit();
