import { join } from 'node:path';
import { beforeEach } from 'vitest';
import { scratchFolder, scratchStore } from '../testing/scratch.ts';
import { testStoreContract } from '../testing/store-contract.ts';

let folder: string;
beforeEach(() => {
  folder = scratchFolder();
});

testStoreContract(async (name = 'store') => scratchStore(join(folder, name)));
