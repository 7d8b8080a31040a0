import type { ExecutionModule } from '@brine/sdk';
import { explained } from '../shared/fs/explained.ts';
import { backupFunctions } from './functions/backups.ts';
import { changingFunctions } from './functions/changing.ts';
import { editingFunctions } from './functions/editing.ts';
import { find } from './functions/find.ts';
import { inspectingFunctions } from './functions/inspecting.ts';
import { managingFunctions } from './functions/managing.ts';
import { nameFunctions } from './functions/names.ts';
import { open_files } from './functions/open-files.ts';
import { permissionFunctions } from './functions/permissions.ts';
import { readingFunctions } from './functions/reading.ts';

export const fileFunctions: ExecutionModule = {
  doc: 'Reads, edits, copies and removes files on the minion.',
  functions: explained('file', {
    ...nameFunctions,
    ...inspectingFunctions,
    ...readingFunctions,
    ...permissionFunctions,
    ...changingFunctions,
    ...editingFunctions,
    ...backupFunctions,
    ...managingFunctions,
    find,
    open_files,
  }),
};
