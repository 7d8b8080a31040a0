import { dirname, isAbsolute, join } from 'node:path';
import { ArgumentError, ExecutionError, param } from '@brine/sdk';
import { lstatOf } from '../../shared/fs/paths.ts';

export const backupnameParam = param
  .text('Move whatever is in the way to this path, or to this name in the same directory.')
  .optional();

/** Where to move what stands in the way at `path`. */
export function backupPathFor(path: string, backupname: string, force: boolean): string {
  if (!isAbsolute(backupname) && backupname.includes('/')) {
    throw new ArgumentError(`Backupname must be an absolute path or a file name: ${backupname}`);
  }
  const backup = isAbsolute(backupname) ? backupname : join(dirname(path), backupname);
  if (lstatOf(backup) && !force) {
    throw new ExecutionError(`File exists where the backup target ${backup} should go. Set force to replace it.`);
  }
  return backup;
}
