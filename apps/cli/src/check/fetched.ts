import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { complain } from '@brine/command';
import type { MasterSettings, MinionSettings } from '@brine/config';
import { syncKind } from '@brine/extensions/sync';
import { Backends, type FileSource } from '@brine/files';
import { GitPillar, pillarTrees } from '@brine/files/git';
import type { GitTrees } from '@brine/render';
import { createLogger } from '@brine/runtime';
import { dict } from '@brine/value';

/** What `--execute` brings to this machine. */
export interface Fetched {
  files: FileSource;
  gitTrees: GitTrees;
  /** Holds all of it, in the place of a daemon's folders, and goes with this process. */
  folder: string;
}

async function syncOwnCode(files: FileSource, folder: string): Promise<void> {
  const host = { opts: dict({ extension_modules: folder }), files, log: createLogger(() => {}) };
  const request = { environments: await files.environments(), clean: false };
  for (const kind of ['modules', 'states', 'utils', 'pillar']) await syncKind(host, kind, request);
}

/** Fetches the git remotes, and syncs the tree's own code. */
export async function fetchAll(configured: MasterSettings | MinionSettings, outsideLinks: boolean): Promise<Fetched> {
  const folder = mkdtempSync(join(tmpdir(), 'brine-check-'));
  process.on('exit', () => rmSync(folder, { recursive: true, force: true }));
  const settings = { ...configured, data_dir: join(folder, 'data'), cachedir: join(folder, 'cache') };
  const log = createLogger((level, message) => {
    if (level === 'error') complain(message);
  });
  const backends = await Backends.open(settings, outsideLinks, log);
  const gitPillar = new GitPillar(settings, log);
  await Promise.all([backends.gitfs?.mirrors.fetchAll(), gitPillar.mirrors.fetchAll()]);
  const files = await backends.at();
  await syncOwnCode(files, folder);
  const hasGitPillar = settings.ext_pillar.some((entry) => entry.has('git'));
  const sources = hasGitPillar ? await gitPillar.current() : undefined;
  return { files, folder, gitTrees: (nth, asked) => (sources ? pillarTrees(sources, nth, asked).trees : []) };
}
