import { randomBytes } from 'node:crypto';
import { mkdir, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { resolve } from 'node:path';
import { defineFunction, type ExecutionFunction, type ExecutionModule, param } from '@brine/sdk';
import { explained } from '../shared/fs/explained.ts';

function maker(what: string, make: (path: string) => Promise<unknown>): ExecutionFunction {
  return defineFunction({
    doc: `Makes a new ${what} that only its owner can use, and gives its path. It is not removed.`,
    params: {
      suffix: param.text('The end of its name.').default(''),
      prefix: param.text('The start of its name.').default('tmp'),
      parent: param.text("The folder to make it in. Default: the system's.").optional(),
    },
    async run({ suffix, prefix, parent }) {
      const path = resolve(parent ?? tmpdir(), `${prefix}${randomBytes(6).toString('hex')}${suffix}`);
      await make(path);
      return path;
    },
  });
}

export const tempFunctions: ExecutionModule = {
  doc: 'Temporary files and folders.',
  functions: explained('temp', {
    dir: maker('folder', (path) => mkdir(path, { mode: 0o700 })),
    file: maker('file', (path) => writeFile(path, '', { mode: 0o600, flag: 'wx' })),
  }),
};
