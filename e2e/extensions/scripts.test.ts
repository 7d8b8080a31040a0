import { expect, test } from 'vitest';
import { Fleet } from '../support/fleet.ts';

const site = (greeting: string) => `
import { writeFileSync } from 'node:fs';
import { isMainThread } from 'node:worker_threads';
import { type Context, defineFunction, ExecutionError, param } from 'brine';
import { shout } from './lib/text.js';

const simple = (run: (context: Context) => unknown) => defineFunction({ doc: '', params: {}, run: (_, context) => run(context) });

export const greet = defineFunction({
  doc: 'Greets.',
  params: { who: param.text('Whom.'), times: param.int('How often.').default(1) },
  run: async ({ who, times }, context) => ({ text: shout('${greeting} ' + who).repeat(times), id: await context.call('grains.get', ['id']) }),
});
export const thread = defineFunction({ doc: '', params: {}, inline: true, run: () => isMainThread });
export const refuse = simple(() => { throw new ExecutionError('not today'); });
export const leave = simple(() => process.exit(3));
export const litter = simple(() => (globalThis.left = (globalThis.left ?? 0) + 1));
export const spin = simple(({ grains }) => { writeFileSync(grains.get('out') + '/spinning', ''); for (;;); });
`;

test('TypeScript and JavaScript extensions use the API of the built-in modules, in workers', async () => {
  const fleet = await Fleet.create({
    files: {
      'states/_modules/site.ts': site('hello'),
      'states/_modules/lib/text.ts': 'export const shout = (text: string): string => text.toUpperCase();',
      'states/_modules/typo.ts': 'export const = 1;',
      'states/_grains/rack.js': `exports.rack = require('brine').defineFunction({ run: () => ({ rack: 'r7' }) });`,
      'states/_states/note.ts': `
import { existsSync, writeFileSync } from 'node:fs';
import { defineState, param, pending, settled } from 'brine';
export const present = defineState({
  doc: 'A note.',
  params: { name: param.text('Its path.') },
  plan: ({ name }) => existsSync(name) ? settled('There') : pending('Due', { new: name }, async () => {
    writeFileSync(name, 'note');
    return { comment: 'Made', changes: { new: name } };
  }),
});`,
      'states/notes.sls': '{{ grains.out }}/{{ grains.rack }}: note.present',
      'states/resync.sls': 'again: saltutil.sync_all',
    },
  });
  await fleet.startMaster();
  fleet.startMinion('web', { grains: { out: fleet.path('out') } });
  await fleet.waitForUp(['web']);
  const run = async (...args: string[]) => (await fleet.salt('web', ...args)).web;
  const apply = async (...args: string[]) => Object.values(await run('state.apply', ...args))[0];

  expect(await apply('notes', 'test=True')).toMatchObject({ result: null, comment: 'Due' });
  expect(fleet.read('out/r7')).toBeUndefined();
  expect(await apply('notes')).toMatchObject({ result: true, comment: 'Made' });
  expect(await apply('resync')).toMatchObject({ result: true, comment: 'No updates to sync' });

  expect(await run('site.greet', 'you', 'times=2')).toEqual({ text: 'HELLO YOUHELLO YOU', id: 'web' });
  expect(await run('site.greet', 'you', 'times=x')).toContain('must be a number');
  expect(await run('site.thread')).toBe(false);
  expect([await run('site.litter'), await run('site.litter')]).toEqual([1, 1]);
  expect(await run('site.refuse')).toBe('ERROR: not today');
  expect(await run('site.leave')).toContain('exited with 3');
  expect(await run('typo.any')).toMatch(/_modules\/typo.ts: .*\(1:\d+\)/);

  const jid = await fleet.submit('web', 'site.spin');
  await expect.poll(() => fleet.read('out/spinning')).toBe('');
  expect(await run('test.ping')).toBe(true);
  expect(await run('saltutil.kill_job', jid)).toContain('Signal 9');

  fleet.write({
    'states/_modules/site.ts': site('bye'),
    'states/_modules/test.js': "export const ping = { run: () => 'replaced' };",
    'states/_renderers/old.py': '',
  });
  expect(await run('saltutil.sync_modules')).toEqual(['modules.site', 'modules.test']);
  expect(await run('site.greet', 'you')).toMatchObject({ text: 'BYE YOU' });
  expect([await run('test.ping'), await run('test.echo', 'kept')]).toEqual(['replaced', 'kept']);
  expect(await run('saltutil.sync_renderers')).toContain('Brine does not load _renderers');
});
