import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { createLogger } from '@brine/runtime';
import { dict, type PlainRecord, toJs } from '@brine/value';
import { onTestFinished } from 'vitest';
import { collectGrains } from '../collect.ts';
import { Machine } from '../machine.ts';

/** The grains of a machine that has only these files. Those below usr/bin are programs. */
export async function grainsOf(files: Record<string, string | Uint8Array>, opts: PlainRecord = {}) {
  const root = realpathSync(mkdtempSync(join(tmpdir(), 'brine-test-')));
  onTestFinished(() => rmSync(root, { recursive: true, force: true }));
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(root, name)), { recursive: true });
    writeFileSync(join(root, name), content, { mode: name.startsWith('usr/bin/') ? 0o755 : 0o644 });
  }
  const logged: string[] = [];
  const log = createLogger((_, message) => logged.push(message));
  const grains = await collectGrains(
    dict({ id: 'web1', config_dir: join(root, 'etc/salt'), ...opts }),
    log,
    new Machine(root),
  );
  return { grains: toJs(grains) as Record<string, unknown>, logged };
}
