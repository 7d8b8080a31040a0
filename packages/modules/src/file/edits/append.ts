import { open } from 'node:fs/promises';
import type { Context } from '@brine/sdk';
import { aboutToEdit } from '../../shared/fs/changing.ts';
import { attempt } from '../../shared/fs/errors.ts';
import { changeInPlace } from '../../shared/fs/in-place.ts';
import { statOf } from '../../shared/fs/paths.ts';
import { noteSecretLines } from '../../shared/fs/secret-lines.ts';
import { hasContent, linkDestination } from '../../shared/fs/write.ts';

/** Adds to the end in place. What does not fit is taken back. */
export function appendBytes(path: string, bytes: Uint8Array): Promise<void> {
  return attempt(`Cannot write ${path}`, async () => {
    const file = await open(path, 'a');
    try {
      const stats = await file.stat();
      await file.appendFile(bytes).catch(async (error: unknown) => {
        if (stats.isFile()) await file.truncate(stats.size);
        throw error;
      });
      if (stats.blocks > 0) await file.sync();
    } finally {
      await file.close();
    }
  });
}

/** As `appendBytes`, and what a kill leaves of the addition is taken back too. */
export function appendToFile(context: Context, path: string, bytes: Uint8Array): Promise<void> {
  return attempt(`Cannot write ${path}`, async () => {
    await noteSecretLines(context, bytes);
    const real = linkDestination(path);
    aboutToEdit(real, { append: bytes });
    const stats = statOf(real);
    if (stats && hasContent(real, stats) && (await changeInPlace(context, real, { append: bytes }))) return;
    await appendBytes(path, bytes);
  });
}
