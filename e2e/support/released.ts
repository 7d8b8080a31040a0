import { execFileSync, spawnSync } from 'node:child_process';
import { mkdirSync, readdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { REPOSITORY, run } from './commands.ts';

/** Release 0.1.0. */
export const RELEASED_COMMIT = '9e80f2ac5e29b6e949b2b569c3efd59449919c49';

export const historyHasRelease = () =>
  spawnSync('git', ['cat-file', '-e', RELEASED_COMMIT], { cwd: REPOSITORY }).status === 0;

/**
 * Builds the released minion in `folder`, and gives its folder of commands. It takes the libraries that are installed
 * here, so one that only the release uses stays among the root's devDependencies.
 */
export async function buildReleasedMinion(folder: string) {
  const modules = join(folder, 'node_modules');
  mkdirSync(join(modules, '@brine'), { recursive: true });
  const archive = join(folder, 'source.tar');
  const paths = ['apps/minion', 'packages', 'scripts', 'package.json', 'tsconfig.json'];
  execFileSync('git', ['archive', '--output', archive, RELEASED_COMMIT, ...paths], { cwd: REPOSITORY });
  execFileSync('tar', ['-xf', archive], { cwd: folder });
  for (const name of readdirSync(join(REPOSITORY, 'node_modules'))) {
    if (name !== '@brine') symlinkSync(join(REPOSITORY, 'node_modules', name), join(modules, name));
  }
  for (const name of readdirSync(join(folder, 'packages'))) {
    symlinkSync(join(folder, 'packages', name), join(modules, '@brine', name));
    symlinkSync(join(REPOSITORY, 'packages', name, 'node_modules'), join(folder, 'packages', name, 'node_modules'));
  }
  const built = await run([process.execPath, '../../scripts/bundle.js'], { cwd: join(folder, 'apps/minion') });
  expect(built.code, built.stderr).toBe(0);
  return join(folder, 'apps/minion/bin');
}
