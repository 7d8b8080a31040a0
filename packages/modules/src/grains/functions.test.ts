import { readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { grainsAfterJob } from '@brine/sdk/grains-edits';
import { Dict, deepCopy, dict, type Plain, type PlainRecord, toJs, toValue } from '@brine/value';
import { parseYaml } from '@brine/value/yaml';
import { describe, expect, it, vi } from 'vitest';
import { runState, testContext } from '../testing/context.ts';

const GRAINS = { roles: ['web'], tier: 'gold', empty: null, app: { port: 80, users: ['ann', { bob: 1 }] } };

function setUp(files: Record<string, string> = {}) {
  const refreshGrains = vi.fn(async () => made.context.grains);
  const made = testContext({ grains: GRAINS, files, agent: { refreshGrains } });
  const path = join(made.root, 'etc/grains');
  const saved = () =>
    statSync(path, { throwIfNoEntry: false }) ? toJs(parseYaml(readFileSync(path, 'utf8'))) : undefined;
  return { context: made.context, path, saved, refreshGrains };
}

it.each<[string, Plain[], PlainRecord, unknown]>([
  ['get', ['app:users:bob'], {}, 1],
  ['get', ['missing'], {}, ''],
  ['get', ['missing', null], {}, null],
  ['get', ['empty', 'fallback'], {}, null],
  ['get', ['app|port'], { delimiter: '|' }, 80],
  ['item', ['tier', 'app:port', 'missing'], { default: 0 }, { tier: 'gold', 'app:port': 80, missing: 0 }],
  ['item', ['id'], { sanitize: true }, { id: 'MINION.DOMAINNAME' }],
  ['has_value', ['empty'], {}, true],
  ['has_value', ['app:missing'], {}, false],
  ['equals', ['app:port', '80'], {}, true],
  ['ls', [], {}, ['app', 'empty', 'id', 'kernel', 'os', 'os_family', 'roles', 'tier']],
  ['filter_by', [{ RedHat: 1, 'Deb*': 2 }], {}, 2],
  ['filter_by', [{ RedHat: 1 }], {}, null],
  ['filter_by', [{ Debian: null, default: 3 }], {}, 3],
  ['filter_by', [{ db: 1, web: 2 }], { grain: 'roles' }, 2],
  ['filter_by', [{ '*': 1, other: 2 }], { grain: 'missing', default: 'other' }, 2],
  [
    'filter_by',
    [{ all: { a: { x: 1 } }, Debian: { a: { y: 2 } } }],
    { base: 'all', merge: { b: 3 } },
    { a: { x: 1, y: 2 }, b: 3 },
  ],
  ['filter_by', [{}], { merge: { b: 3 } }, { b: 3 }],
  ['filter_by', [{ Debian: 1 }], { merge: '' }, 1],
])('grains.%s %j %j', async (name, args, keywords, expected) => {
  expect(toJs(await setUp().context.call(`grains.${name}`, args, keywords))).toEqual(expected);
});

describe('a writer', () => {
  const { users } = GRAINS.app;
  it.each<[string, Plain[], object | undefined]>([
    ['setval', ['a:b', [1]], { 'a:b': [1] }],
    ['setvals', [{ tier: 'tin', n: 1 }], { tier: 'tin', n: 1 }],
    ['set', ['app:tls:on', true], { app: { port: 80, users, tls: { on: true } } }],
    ['set', ['app:users:bob', 2], { app: { port: 80, users: ['ann', { bob: 2 }] } }],
    ['set', ['app:users:ann', 3], { app: { port: 80, users: [{ ann: 3 }, { bob: 1 }] } }],
    ['set', ['roles:0', 'db'], { roles: ['db'] }],
    ['set', ['tier:gold', 1], { tier: { gold: 1 } }],
    ['set', ['roles', 'x', true], { roles: 'x' }],
    ['set', ['roles', 'x'], undefined],
    ['set', ['tier', ['x']], undefined],
    ['set', ['tier:other', 1], undefined],
    ['set', ['tier', 'gold'], undefined],
    ['append', ['roles', ['db', 'mq']], { roles: ['web', 'db', 'mq'] }],
    ['append', ['new:list', 1], { new: { list: [1] } }],
    ['append', ['tier', 'tin', true], { tier: ['gold', 'tin'] }],
    ['append', ['tier', 'tin'], undefined],
    ['append', ['roles', 'web'], undefined],
    ['remove', ['app:users', 'ann'], { app: { port: 80, users: [{ bob: 1 }] } }],
    ['remove', ['roles', 'db'], undefined],
    ['delval', ['tier'], { tier: null }],
    ['delkey', ['app:port'], { app: { users } }],
    ['delkey', ['tier'], {}],
    ['delkey', ['roles'], undefined],
    ['delkey', ['no:such'], undefined],
  ])('grains.%s %j saves %j, as the master foresees', async (name, args, expected) => {
    const { context, saved, refreshGrains } = setUp();
    const before = deepCopy(context.grains);
    const foreseen = grainsAfterJob(`grains.${name}`, args.map(toValue), new Dict(), context.grains);
    expect(toJs(context.grains)).toEqual(toJs(before));
    await context.call(`grains.${name}`, args);
    expect(saved()).toEqual(expected);
    expect(toJs(context.grains)).toMatchObject(expected ?? (toJs(before) as object));
    expect(toJs(foreseen ?? null)).toEqual(toJs(context.grains));
    expect(refreshGrains).toHaveBeenCalledTimes(expected ? 1 : 0);
  });

  it('is foreseen to change nothing when its arguments are wrong, and a reader is no writer', () => {
    const after = (fun: string, keywords: PlainRecord) => grainsAfterJob(fun, [], dict(keywords), dict({ a: 1 }));
    expect(toJs(after('grains.setval', { key: 'a' }) ?? null)).toEqual({ a: 1 });
    expect(toJs(after('grains.setval', { key: 'a', val: 2, typo: 1 }) ?? null)).toEqual({ a: 1 });
    expect(after('grains.get', { key: 'a' })).toBeUndefined();
    expect(after('grains.get_or_set_hash', { name: 'b' })).toBeUndefined();
  });

  it('loses nothing to others that run at the same time', async () => {
    const { context, saved } = setUp({ 'etc/grains': 'rack: 7\n' });
    const jobs = ['a', 'b', 'c', 'd'].map((role) =>
      context.derive({ grains: deepCopy(context.grains) }).call('grains.append', ['roles', role]),
    );
    await Promise.all(jobs);
    expect(saved()).toEqual({ rack: 7, roles: expect.arrayContaining(['web', 'a', 'b', 'c', 'd']) });
  });

  it('leaves a broken file alone', async () => {
    const { context, path } = setUp({ 'etc/grains': 'a: [1\n' });
    await expect(context.call('grains.setval', ['b', 1])).rejects.toThrow('not valid YAML');
    expect(readFileSync(path, 'utf8')).toBe('a: [1\n');
  });

  it('draws a hash once', async () => {
    const { context, saved } = setUp();
    const drawn = await context.call('grains.get_or_set_hash', ['db:key', 20, 'abc']);
    expect(drawn).toMatch(/^[abc]{20}$/);
    expect(await context.call('grains.get_or_set_hash', ['db:key'])).toBe(drawn);
    expect(saved()).toEqual({ db: { key: drawn } });
  });
});

describe('the state', () => {
  it.each<[string, PlainRecord, object, object]>([
    ['present', { name: 'a|b', value: 1, delimiter: '|' }, { a: { b: 1 } }, { a: { b: 1 } }],
    ['absent', { name: 'tier' }, { grain: 'tier', value: null }, { tier: null }],
    ['absent', { name: 'roles', destructive: true, force: true }, { deleted: 'roles' }, {}],
    [
      'list_present',
      { name: 'roles', value: ['web', 'bew'] },
      { new: { roles: ['web', 'bew'] } },
      { roles: ['web', 'bew'] },
    ],
    ['list_absent', { name: 'roles', value: ['web', 'db'] }, { deleted: ['web'] }, { roles: [] }],
    ['append', { name: 'tier', value: 'tin', convert: true }, { added: 'tin' }, { tier: ['gold', 'tin'] }],
  ])('grains.%s %j is predicted, made and then kept', async (name, args, changes, file) => {
    const { context, saved } = setUp();
    expect((await runState(context, `grains.${name}`, args, { test: true })).result).toBeNull();
    expect(saved()).toBeUndefined();
    expect(await runState(context, `grains.${name}`, args)).toEqual({
      result: true,
      changes,
      comment: expect.any(String),
    });
    expect(saved()).toEqual(file);
    expect((await runState(context, `grains.${name}`, args, { test: true })).result).toBe(true);
  });

  it.each<[string, PlainRecord, string]>([
    ['present', { name: 'roles', value: 'x' }, 'force=True'],
    ['list_present', { name: 'tier', value: 'x' }, 'not a valid list'],
    ['append', { name: 'missing', value: 'x' }, 'does not exist'],
    ['exists', { name: 'missing' }, 'does not exist'],
  ])('grains.%s %j fails', async (name, args, reason) => {
    expect(await runState(setUp().context, `grains.${name}`, args)).toMatchObject({
      result: false,
      comment: expect.stringContaining(reason),
    });
  });
});
