import { createHash } from 'node:crypto';
import { toJs } from '@brine/value';
import { expect, test } from 'vitest';
import { scratch } from './testing/tree.ts';

// Nothing that decides a result lives only in `cachedir`.

function release() {
  const made = scratch();
  const publish = (version) => {
    made.sh(`mkdir -p app; echo ${version} >app/f; tar -cf states/a.tar app`);
    const source_hash = made.sh('sha256sum states/a.tar').slice(0, 64);
    return { name: made.out(), source: 'salt://a.tar', source_hash, source_hash_update: true };
  };
  return { ...made, publish };
}

test.each(['cache', 'cache data'])('source_hash_update brings a new version after `rm -r %s`', async (lost) => {
  const { sh, apply, converge, publish, tree } = release();
  await apply('archive.extracted', publish('v1'));
  sh(`rm -r ${lost}`);
  await converge('archive.extracted', publish('v2'));
  expect(tree()['app/f']).toBe('v2\n');
});

test.each([
  ['Brine 0.1.0', (key, hex) => `mkdir -p cache/archive_notes; printf ${hex} >cache/archive_notes/${key}.digest`],
  ['Salt', (_, hex) => `d=cache/archive_hash/files/base; mkdir -p $d; echo sha256:${hex} >$d/a.tar.hash`],
])('the digest that %s noted in cachedir is taken over, so a local edit stays', async (_, note) => {
  const { sh, out, apply, publish, tree } = release();
  const args = publish('v1');
  const key = createHash('sha256').update(`${out()}\0salt://a.tar`).digest('hex');
  sh(`mkdir out/app; echo edited >out/app/f; ${note(key, args.source_hash)}`);
  await apply('archive.extracted', args);
  sh('rm -r cache');
  await apply('archive.extracted', args);
  expect(tree()['app/f']).toBe('edited\n');
});

test('backups and the data store outlive cachedir', async () => {
  const { context, out, sh, apply } = scratch({ files: { 'cache/datastore': Buffer.from('\x81\xa1k\x01', 'latin1') } });
  sh('echo old >out/f');
  await apply('file.managed', { name: out('f'), contents: 'new', backup: 'minion' });
  expect(await context.call('data.get', ['k'])).toBe(1);
  sh('rm -r cache');
  expect(await context.call('data.get', ['k'])).toBe(1);
  await context.call('file.restore_backup', [out('f'), 0]);
  expect(sh('cat out/f')).toBe('old\n');
  await context.call('file.delete_backup', [out('f'), 0]);
  expect(Object.keys(toJs(await context.call('file.list_backups', [out('f')])))).toEqual(['0']);
  expect(sh('find cache/file_backup data/file_backup -type f -exec cat {} +')).toBe('old\n');
});
