import { execFileSync } from 'node:child_process';
import { mkdirSync } from 'node:fs';
import { writeFiles } from '../support/commands.ts';
import { memoryOfEmptyNode, startNode, storeJob } from './floors.ts';
import { median, milliseconds, note } from './measure.ts';
import { Site } from './site.ts';
import { range, writePillar, writeTree } from './tree.ts';
import { MINION, type Scene, type Workload } from './workload.ts';

/** Longer than a worker stays after its last task. */
const PAUSE_MS = 5000;
/** An installation gets no more runs of a workload once they have taken this long. */
const ENOUGH_MS = 10_000;

export interface Settings {
  /** The folders with the commands of each installation. Brine's is the first. */
  bins: string[];
  minions: number;
  runs: number;
  /** Pause before every run that needs a daemon. */
  pause: boolean;
}

export interface Figures {
  /** For each installation. NaN where the workload failed. */
  medians: number[];
  floor: number;
}

const sceneOf = (site: Site, { name }: Workload, round: number): Scene => ({
  site,
  name,
  round,
  out: site.path('out', name),
  tree: site.path('trees', name),
});

function prepare(site: Site, workload: Workload): void {
  const scene = sceneOf(site, workload, 0);
  for (const folder of [scene.out, scene.tree]) mkdirSync(folder, { recursive: true });
  const files = Object.entries(workload.files ?? {}).map(([name, text]) => [name, text.replaceAll('@OUT@', scene.out)]);
  writeFiles(scene.tree, Object.fromEntries(files));
  workload.prepare?.(scene);
}

async function start(site: Site, workloads: Workload[], minions: number): Promise<void> {
  for (const workload of workloads) prepare(site, workload);
  if (workloads[0].site === 'local') {
    for (const { name } of workloads) site.configureMinion(name);
    return;
  }
  if (workloads[0].site === 'fleet') {
    writeTree(site);
    site.startMaster();
    return site.startMinions(range(minions).map((index) => `web${index}`));
  }
  writePillar(site);
  // An environment for each, so that no workload pays for the files of another.
  const roots = workloads.map(({ name }) => [name, [site.path('trees', name)]]);
  await site.startMasterWithApi({ file_roots: { base: [site.path('states')], ...Object.fromEntries(roots) } });
  await site.startMinions([MINION], site.ports, { mine_functions: { 'test.ping': [] } });
}

/** What was written to set a run up must not be synced at that run's cost. */
function setUp(workload: Workload, scene: Scene): void {
  workload.before?.(scene);
  if (workload.before || scene.round === 0) execFileSync('sync', ['--file-system', scene.out]);
}

async function measure(workload: Workload, sites: Site[], { runs, pause }: Settings): Promise<Figures> {
  const paused = workload.paused || (pause && workload.site !== 'local');
  const rounds = workload.once ? [1] : range(runs + 1);
  const taken = new Map<Site, number[]>(sites.map((site) => [site, []]));
  // One's run fills the other's pause.
  const turns = paused
    ? rounds.flatMap((round) => sites.map((site) => sceneOf(site, workload, round)))
    : sites.flatMap((site) => rounds.map((round) => sceneOf(site, workload, round)));
  for (const scene of turns) {
    const values = taken.get(scene.site);
    if (!(values.reduce((sum, value) => sum + value, 0) < ENOUGH_MS)) continue;
    try {
      setUp(workload, scene);
      if (paused && scene.round > 0) await scene.site.becomeIdle(PAUSE_MS);
      const value = await workload.measure(scene);
      if (scene.round > 0) values.push(value);
    } catch (error) {
      note(`${workload.name} failed with ${scene.site.bin}: ${error.message}`);
      taken.set(scene.site, [Number.NaN]);
    }
  }
  return { medians: Array.from(taken.values(), median), floor: await floorOf(workload, sites[0], runs) };
}

/** What no program on Node could go below. */
async function floorOf(workload: Workload, site: Site, runs: number): Promise<number> {
  if (workload.unit === 'MiB') return memoryOfEmptyNode();
  const floors: number[] = [];
  for (const round of range(runs)) {
    const scene = sceneOf(site, workload, round + 1);
    setUp(workload, scene);
    const ms = await milliseconds(async () => {
      if (!workload.overHttp) startNode();
      if (workload.site !== 'local' && !workload.withoutJob) storeJob(site.root);
      await workload.floor?.(scene);
    });
    floors.push(ms);
  }
  return median(floors);
}

function withSites<T>([bin, ...others]: string[], work: (sites: Site[]) => Promise<T>): Promise<T> {
  return bin ? Site.with(bin, (site) => withSites(others, (sites) => work([site, ...sites]))) : work([]);
}

/** Runs each workload on all installations before the next, so that they meet the same machine. */
export async function compare(workloads: Workload[], settings: Settings): Promise<Map<Workload, Figures>> {
  const figures = new Map<Workload, Figures>();
  for (const kind of ['local', 'single', 'fleet']) {
    const group = workloads.filter(({ site }) => site === kind);
    if (group.length === 0) continue;
    await withSites(settings.bins, async (sites) => {
      await Promise.all(sites.map((site) => start(site, group, settings.minions)));
      for (const workload of group) {
        figures.set(workload, await measure(workload, sites, settings));
        note(`${workload.name}: ${figures.get(workload).medians.map(Math.round).join(', ')}`);
      }
    });
  }
  return figures;
}
