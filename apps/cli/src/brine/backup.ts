import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { rmSync } from 'node:fs';
import { type FileHandle, lstat, writeFile } from 'node:fs/promises';
import { userInfo } from 'node:os';
import { resolve, sep } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { mebibytes } from '@brine/cache';
import { BackupError, takeBackup } from '@brine/cache/backup';
import { becomeUser, COMMON_FLAGS, configRequest, readCommandLine, UsageError } from '@brine/command';
import { loadMasterConfig, type MasterSettings, resolveConfigDir } from '@brine/config';
import { KeyFolder } from '@brine/crypto';
import { unlessMissing, writeWhole } from '@brine/runtime';
import { BrineError, messageOf } from '@brine/value';

const FLAGS = {
  force: { names: '-f --force', doc: 'Replace FILE if it exists, once the new backup is whole.' },
  config_dir: COMMON_FLAGS.config_dir,
  help: COMMON_FLAGS.help,
} as const;

export async function backup(words: string[]): Promise<number> {
  const { given, positionals } = readCommandLine(
    { name: 'brine backup', usage: 'FILE [options]', flags: FLAGS },
    words,
  );
  const [name] = positionals;
  if (!name || positionals.length > 1) throw new UsageError("Name one file to write, or '-' for standard output");
  if (name === '-' && process.stdout.isTTY)
    throw new UsageError('A backup is not for a terminal. Name a file, or pipe it.');
  const { settings } = await loadMasterConfig(configRequest(given));
  try {
    if (name === '-') {
      await becomeUser(settings);
      await pipeline(bytesOf(settings), process.stdout, { end: false });
      return 0;
    }
    const path = resolve(name);
    await checkPlace(path, settings, given.force);
    const { size } = await writeWhole(path, (file, draft) => {
      removeIfStopped(draft);
      return writeTo(file, settings, resolveConfigDir(given.config_dir));
    });
    process.stdout.write(
      `Wrote ${path} (${mebibytes(size)}). It holds the master's secret keys: keep it as safe as they are.\n`,
    );
    return 0;
  } catch (cause) {
    throw cause instanceof BrineError ? cause : new BackupError(`No backup was made: ${messageOf(cause)}`, { cause });
  }
}

const bytesOf = (settings: MasterSettings): AsyncIterable<Buffer> =>
  takeBackup(settings, new KeyFolder(settings.pki_dir));

async function checkPlace(
  path: string,
  { pki_dir, data_dir }: MasterSettings,
  force: boolean | undefined,
): Promise<void> {
  const inside = [pki_dir, data_dir].find((folder) => path.startsWith(resolve(folder) + sep));
  if (inside) throw new BackupError(`A backup does not belong in ${inside}, which it is a copy of`);
  const present = await unlessMissing(lstat(path));
  if (present && !present.isFile()) throw new BackupError(`${path} is not a regular file. For a pipe, name '-'.`);
  if (present && !force) throw new BackupError(`${path} exists. Add --force to replace it.`);
}

/** Root must leave no file of its own in the store's folder, and the master's user may be unable to write the backup. */
async function writeTo(file: FileHandle, settings: MasterSettings, configDir: string): Promise<void> {
  if (settings.user === undefined || settings.user === userInfo().username) return writeFile(file, bytesOf(settings));
  const command = [...process.argv.slice(1, 2), 'backup', '--config-dir', configDir, '-'];
  const [code] = await once(spawn(process.execPath, command, { stdio: ['ignore', file.fd, 'inherit'] }), 'exit');
  if (code !== 0) throw new BackupError('No backup was made');
}

function removeIfStopped(draft: string): void {
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP'] as const) {
    process.once(signal, () => {
      rmSync(draft, { force: true });
      process.kill(process.pid, signal);
    });
  }
}
