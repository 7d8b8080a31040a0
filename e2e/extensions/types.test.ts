import { cpSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { REPOSITORY, run, scratchFolder, writeFiles } from '../support/commands.ts';

test("the shipped declarations accept the manual's examples, and refuse a wrong use", async () => {
  const root = scratchFolder();
  onTestFinished(() => rmSync(root, { recursive: true, force: true }));
  const manual = readFileSync(join(REPOSITORY, 'docs/extensions.md'), 'utf8');
  const examples = Array.from(manual.matchAll(/```ts\n\/\/ (_(?:modules|states)\/\S+)\n(.*?)```/gs), (found) =>
    found.slice(1),
  );
  expect(examples).toHaveLength(2);
  const config = JSON.parse(/```json\n(.*?)```/s.exec(manual)[1].replace('/usr/lib/brine/files', './installed'));
  Object.assign(config.compilerOptions, { typeRoots: [join(REPOSITORY, 'node_modules/@types')] });
  writeFiles(root, {
    ...Object.fromEntries(examples),
    'tsconfig.json': JSON.stringify(config),
    '_modules/wrong_client.ts': `import { createClient } from '../installed/dist/types/client/src/api.js';
export const four = async () => (await (await createClient()).cmd('*', 'test.ping')).map((result) => result.value);`,
    '_modules/wrong.ts': `import { type Context, defineFunction, param } from 'brine';
export const one = defineFunction({ doc: '', params: { count: param.int('') }, run: ({ count }) => count.trim() });
export const two = (context: Context) => context.files.raed('base', 'a');
export const three = (context: Context) => context.grains.os;`,
  });
  cpSync(join(REPOSITORY, 'package.json'), join(root, 'installed/package.json'));
  const made = await run(['node', join(REPOSITORY, 'scripts/types.js'), join(root, 'installed/dist/types')]);
  expect(made.code, made.stderr).toBe(0);
  const { stdout } = await run(['tsc'], { cwd: root });
  expect(stdout.match(/^\S.*/gm)).toEqual(
    ['trim', 'raed', 'os', 'value'].map((name) =>
      expect.stringMatching(`^_modules/wrong.*Property '${name}' does not exist`),
    ),
  );
});
