// The manifest is this file's snapshot. `npm run docs` writes it anew.
import { join } from 'node:path';
import { manifestEntry } from '@brine/sdk';
import { expect, test } from 'vitest';
import { functions } from '../packages/modules/src/catalog.ts';
import { REPOSITORY } from './support/commands.ts';

test('the manifest says what the declarations say', async () => {
  const rows = [];
  for (const module of functions.moduleNames()) {
    for (const [name, declared] of Object.entries((await functions.module(module)).functions)) {
      const entry = manifestEntry(declared);
      if (entry) rows.push(`  "${module}.${name}": ${JSON.stringify(entry)}`);
    }
  }
  await expect(`{\n${rows.sort().join(',\n')}\n}\n`, 'Run: npm run docs').toMatchFileSnapshot(
    join(REPOSITORY, 'packages/sdk/src/manifest.json'),
  );
});

test('the SDK names the built-in modules', async () => {
  await expect(`${JSON.stringify(functions.moduleNames(), null, 2)}\n`, 'Run: npm run docs').toMatchFileSnapshot(
    join(REPOSITORY, 'packages/sdk/src/module-names.json'),
  );
});
