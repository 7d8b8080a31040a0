import { closeSync, existsSync, openSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { dict, toJs } from '@brine/value';
import { expect, onTestFinished, test } from 'vitest';
import { testContext } from '../../testing/context.ts';

const files = { 'states/motd': '{{ 6 * 7 }}', target: 'old' };

test('a rendered template is private, and is gone once it is installed', async () => {
  const { context, root } = testContext({ files });
  const [sfn, sum] = await context.call('file.get_managed', [`${root}/target`, 'jinja', 'salt://motd']);
  expect(statSync(sfn).mode & 0o77).toBe(0);
  await context.call('file.manage_file', [`${root}/target`, sfn, null, 'salt://motd', sum]);
  expect([readFileSync(`${root}/target`, 'utf8'), existsSync(sfn)]).toEqual(['42', false]);
});

test.each([
  ['a dry run', { test: true }, null, null],
  ['a wrong digest', {}, dict({ hsum: '0'.repeat(64) }), false],
])('%s leaves the file alone', async (_, opts, sum, result) => {
  const { context, root } = testContext({ files, opts });
  const args = [`${root}/target`, '', null, `${root}/states/motd`, sum];
  expect(toJs(await context.call('file.manage_file', args))).toMatchObject({ result });
  expect(readFileSync(`${root}/target`, 'utf8')).toBe('old');
});

test('the checks tell what file.managed would change, and change nothing', async () => {
  const { context, root } = testContext({ files: { ...files, right: '42' } });
  const check = async (fun, name, source = ['salt://gone', 'salt://motd'], mode = null) =>
    toJs(
      await context.call(`file.${fun}`, [
        `${root}/${name}`,
        source,
        '',
        null,
        null,
        null,
        mode,
        null,
        'jinja',
        null,
        null,
        'base',
      ]),
    );
  expect(await check('check_managed', 'right')).toEqual([true, `The file ${root}/right is in the correct state`]);
  expect(await check('check_managed', 'target')).toEqual([
    null,
    expect.stringMatching(/^The following.*diff: .*\+42/s),
  ]);
  expect(await check('check_managed', 'target', 'salt://gone')).toEqual([
    false,
    expect.stringContaining('salt://gone'),
  ]);
  expect(await check('check_managed_changes', 'right', undefined, '0400')).toEqual({ mode: '0400' });
  expect(await check('check_managed_changes', 'new')).toEqual({ newfile: `${root}/new` });
  const meta = await context.call('file.check_file_meta', [`${root}/target`], { contents: 'new' });
  expect(toJs(meta)).toEqual({ diff: expect.stringContaining('+new') });
  expect([readFileSync(`${root}/target`, 'utf8'), readdirSync(`${root}/cache/rendered`)]).toEqual(['old', []]);
});

test('file.open_files names the processes that hold a file', async () => {
  const { context, root } = testContext({ files });
  const held = openSync(`${root}/target`, 'r');
  onTestFinished(() => closeSync(held));
  expect(toJs(await context.call('file.open_files'))[`${root}/target`]).toEqual([process.pid]);
});
