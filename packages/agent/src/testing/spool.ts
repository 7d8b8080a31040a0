import { randomBytes } from 'node:crypto';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Vault } from '@brine/crypto';
import { createLogger } from '@brine/runtime';
import { Dict } from '@brine/value';
import { onTestFinished } from 'vitest';
import { openSpool } from '../jobs/spool.ts';

export const silent = createLogger(() => {});

export const call = (fun: string) => ({ fun, args: [], kwargs: new Dict() });

export const newSealer = () => new Vault(randomBytes(32));

/** It lasts for one test. */
export function scratchFolder() {
  const folder = mkdtempSync(join(tmpdir(), 'brine-test-'));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

export async function scratchSpool() {
  const folder = scratchFolder();
  const spool = await openSpool(folder, newSealer(), silent);
  onTestFinished(() => spool.store.close());
  return { spool, folder };
}
