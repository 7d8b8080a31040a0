export { BackupError, BackupFile } from './archive.ts';
export { restoreBackup } from './restore.ts';
export { takeBackup } from './take.ts';
