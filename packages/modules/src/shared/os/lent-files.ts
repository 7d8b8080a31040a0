import { chmod, chown, mkdir, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { withTemporaryFolder } from '@brine/runtime';
import type { Context } from '@brine/sdk';
import { users } from './accounts.ts';

/** Lends copies of files to a program that runs as `user`, who cannot read the cache. The folders stay ours. */
export async function withLentFiles<T>(
  context: Context,
  user: string | undefined,
  files: ReadonlyMap<string, Uint8Array>,
  use: (pathOf: (name: string) => string) => Promise<T>,
): Promise<T> {
  if (files.size === 0) return use((name) => name);
  const account = user ?? context.runas;
  const owner = account === undefined ? undefined : await users.require(context, account);
  return withTemporaryFolder('brine-', async (folder) => {
    const pathOf = (name: string): string => (files.has(name) ? join(folder, join('/', name)) : name);
    for (const [name, content] of files) {
      const path = pathOf(name);
      await mkdir(dirname(path), { recursive: true });
      await writeFile(path, content, { mode: 0o400, flag: 'wx' });
      if (owner) await chown(path, owner.uid, -1);
      for (let above = dirname(path); above.startsWith(folder); above = dirname(above)) await chmod(above, 0o711);
    }
    return use(pathOf);
  });
}
