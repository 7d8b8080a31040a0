import { type Context, type ExecutionFunction, param } from '@brine/sdk';
import { Dict, dict } from '@brine/value';
import { type Backup, backUp, backupsOf } from '../../shared/fs/backups.ts';
import { removePath, statOf } from '../../shared/fs/paths.ts';
import { overwriteFile, replaceFile } from '../../shared/fs/write.ts';
import { onPath } from './define.ts';

function onBackup(
  doc: string,
  act: (context: Context, backup: Backup, path: string) => Promise<string> | string,
): ExecutionFunction {
  return onPath({
    doc,
    params: { backup_id: param.int('Its number in `file.list_backups`.') },
    async run(path, { backup_id }, context) {
      const backup = backupsOf(context, path)[backup_id];
      if (!backup) return { result: false, comment: `backup_id '${backup_id}' does not exist for ${path}` };
      return { result: true, comment: await act(context, backup, path) };
    },
  });
}

const listBackups = onPath({
  doc: 'Lists the contents of a file that `backup: minion` has kept, the newest first.',
  params: { limit: param.int('The most to list.').optional() },
  run: (path, { limit }, context) =>
    new Dict(
      backupsOf(context, path)
        .slice(0, limit)
        .map(({ time, location }, id) => [
          id,
          dict({ 'Backup Time': time, Size: statOf(location)?.size, Location: location }),
        ]),
    ),
});

const deleteBackup = onBackup('Removes one backup of a file.', (_, { copies, location }) => {
  for (const copy of copies) removePath(copy);
  return `Successfully removed ${location}`;
});

export const backupFunctions = {
  list_backups: listBackups,
  list_backup: listBackups,
  delete_backup: deleteBackup,
  remove_backup: deleteBackup,
  restore_backup: onBackup(
    'Puts a backup in the place of a file, which is backed up first.',
    async (context, { location: backup }, path) => {
      const exists = statOf(path) !== undefined;
      if (exists) await backUp(context, path);
      if (exists) await overwriteFile(context, path, { from: backup });
      else await replaceFile(context, path, { from: backup }, { attributesFrom: backup });
      return `Successfully restored ${backup} to ${path}`;
    },
  ),
};
