import { mkdirSync } from 'node:fs';
import { dirname } from 'node:path';
import { grainsFilePath, readGrainsFile } from '@brine/grains/static';
import type { Context } from '@brine/sdk';
import { applyEdit, type Edit } from '@brine/sdk/grains-edits';
import { asTransmitted, type Dict, equals, str } from '@brine/value';
import { dumpYaml } from '@brine/value/yaml';
import { overwriteFile } from '../shared/fs/write.ts';
import { withLock } from '../shared/os/lock.ts';

/** Works out an edit, saves it in the grains file, and makes it known to this job, the minion and the master. */
export async function saveGrains(context: Context, workOut: (grains: Dict) => Edit): Promise<Edit> {
  const path = grainsFilePath(context.opts);
  const edit = await withLock(context, 'grains', async () => {
    const saved = await readGrainsFile(path);
    // Another job may have saved a grain since this one started.
    const found = workOut(applyEdit(context.grains.copy(), { values: saved }));
    if (found.values.size > 0) {
      mkdirSync(dirname(path), { recursive: true });
      await overwriteFile(context, path, dumpYaml(asTransmitted(applyEdit(saved, found)), { flowStyle: false }));
    }
    return found;
  });
  if (edit.values.size === 0) return edit;
  applyEdit(context.grains, edit);
  const refreshed = await context.agent.refreshGrains(edit.refreshPillar ?? true);
  for (const [name, value] of edit.values) {
    if (equals(asTransmitted(refreshed.get(name) ?? null), asTransmitted(value))) continue;
    context.log.warning(
      `The grain '${str(name)}' is saved in ${path}, but the minion has another value for it: it is a core grain, or the 'grains' option sets it`,
    );
  }
  return edit;
}
