import { open } from 'node:fs/promises';
import { BackupError, BackupFile, restoreBackup } from '@brine/cache/backup';
import { becomeUser, COMMON_FLAGS, configRequest, readCommandLine, UsageError } from '@brine/command';
import { loadMasterConfig } from '@brine/config';
import { terminalSafe } from '@brine/output';
import { BrineError, messageOf } from '@brine/value';

const FLAGS = {
  force: { names: '-f --force', doc: 'Replace the keys and the store that are there.' },
  config_dir: COMMON_FLAGS.config_dir,
  help: COMMON_FLAGS.help,
} as const;

const NOT_A_STREAM = 'A backup is checked whole before it is used, so it must be a regular file';

export async function restore(words: string[]): Promise<number> {
  const { given, positionals } = readCommandLine(
    { name: 'brine restore', usage: 'FILE [options]', flags: FLAGS },
    words,
  );
  const [name] = positionals;
  if (!name || positionals.length > 1) throw new UsageError("Name one file that 'brine backup' wrote");
  if (name === '-') throw new UsageError(NOT_A_STREAM);
  const { settings } = await loadMasterConfig(configRequest(given));
  try {
    // Before the switch of user, who may be unable to read it.
    const file = await open(name);
    if (!(await file.stat()).isFile()) throw new BackupError(NOT_A_STREAM);
    await becomeUser(settings);
    const { heading, setAside } = await restoreBackup(settings, new BackupFile(file, name), given.force === true);
    await file.close();
    const lines = [
      `Restored the keys and store that ${heading.host} had at ${new Date(heading.at).toISOString()}.`,
      ...setAside.map((path) => `What was there before is kept as ${path}.`),
      "Keys that were deleted since are back: check them with 'salt-key -L' before you start the master.",
    ];
    process.stdout.write(`${terminalSafe(lines.join('\n'))}\n`);
    return 0;
  } catch (cause) {
    throw cause instanceof BrineError ? cause : new BackupError(`The restore failed: ${messageOf(cause)}`, { cause });
  }
}
