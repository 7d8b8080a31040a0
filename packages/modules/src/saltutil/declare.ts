import { readFile } from 'node:fs/promises';
import { extensionFiles } from '@brine/extensions';
import { isRefusal } from '@brine/runtime';
import { type Context, type Manifest, manifestEntry } from '@brine/sdk';

/** A file without these words declares nothing that the master needs, and is not loaded to find that out. */
const MAY_DECLARE = /secret|private|pass|token|key/i;

/** Tells the master which of the minion's own functions take or return secrets, before any job can call them. */
export async function declareOwnFunctions(context: Context): Promise<void> {
  const manifest: Manifest = {};
  for (const { path, names } of extensionFiles(context.opts, 'modules')) {
    if (!MAY_DECLARE.test(await readFile(path, 'utf8'))) continue;
    for (const name of names) {
      const module = await context.extensions.module('modules', name, context);
      for (const [member, declared] of Object.entries(module?.functions ?? {})) {
        const entry = manifestEntry(declared);
        if (entry) manifest[`${name}.${member}`] = entry;
      }
    }
  }
  await context.agent.askMaster('functions.declare', { manifest }).catch((error) => {
    if (!isRefusal(error, 'unknown-request')) throw error;
  });
}
