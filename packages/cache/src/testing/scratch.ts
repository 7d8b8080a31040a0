import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { SqliteStore } from '../sqlite/store.ts';

/** A folder that lasts for one test. */
export function scratchFolder() {
  const folder = mkdtempSync(join(tmpdir(), 'brine-test-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  return folder;
}

/** A store that is open until the test ends. */
export function scratchStore(path = join(scratchFolder(), 'store')) {
  const store = new SqliteStore(path);
  onTestFinished(() => store.close());
  return store;
}
