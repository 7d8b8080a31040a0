import { writeFileSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { hashFile } from '@brine/runtime';
import { Header } from 'tar';
import { expect, test } from 'vitest';
import { scratch, serve } from '../file/testing/tree.ts';

const TREE = { x: '/', 'x/app': '/', 'x/app/big': 'x'.repeat(700_000), 'x/app/link': '-> run', 'x/app/run': 'é' };

function packed(line: string) {
  const box = scratch({ files: { 'app/run': Buffer.from('é', 'latin1'), 'app/big': TREE['x/app/big'] } });
  box.sh(`chmod 750 app/run; ln -s run app/link; ${line}`);
  return box;
}

test.each<[string, string, Record<string, string | boolean>]>([
  ['a.tar', 'tar -cf', {}],
  ['a.tgz', 'tar -czf', {}],
  ['a.tar.xz', 'tar -cJf', {}],
  ['a.tar.bz2', 'tar -cjf', {}],
  ['a.tar.zst', 'tar --zstd -cf', {}],
  ['a.tgz', 'tar -czf', { options: 'xzvf' }],
  ['a.zip', 'zip -qry', {}],
  ['a.zip', 'zip -qryD', { options: '-q -o', archive_format: 'zip' }],
  ['a.zip', 'zip -qry -P hunter2', { password: 'hunter2' }],
])('%s from `%s` with %j is extracted once, and again when a file is missing', async (name, packer, extra) => {
  const { converge, out, sh, tree } = packed(`${packer} states/${name} app`);
  const args = { name: out('x'), source: `salt://${name}`, ...extra };
  await converge('archive.extracted', args);
  expect([tree(), sh('stat -c %a out/x/app/run')]).toEqual([TREE, '750\n']);
  sh('rm out/x/app/run');
  await converge('archive.extracted', args);
  expect(tree()).toEqual(TREE);
});

test.each<[string, string, Record<string, string | boolean>, RegExp]>([
  ['a.tgz', 'tar -cz app | head -c 400 >states/a.tgz', {}, /^Unable to list contents of .* tar archive/],
  ['a.tar', 'tar -c app | head -c 400000 >states/a.tar', {}, /Truncated/],
  ['a.tar.xz', 'tar -cJ app | head -c 200 >states/a.tar.xz', {}, /^Unable to list contents of .* tar archive/],
  ['a.tar', 'echo "<html>" >states/a.tar', {}, /^Unable to list contents of .* tar archive/],
  ['a.zip', 'echo "<html>" >states/a.zip', {}, /^Unable to list contents of .* zip archive/],
  ['a.zip', 'zip -qr0 states/a.zip app; sed -i s/xxxx/xyxx/ states/a.zip', {}, /is damaged/],
  ['a.zip', 'zip -qr -P right states/a.zip app', {}, /password-protected/],
  ['a.zip', 'zip -qr -P right states/a.zip app', { password: 'wrong' }, /password is wrong/],
  ['a.tar', 'tar -cf states/a.tar app', { options: '-P' }, /not supported/],
  ['a.tar', 'tar -cf states/a.tar app', { user: 'no-such-user' }, /not available/],
  ['a.tar', 'tar -cf states/a.tar app', { source_hash: '0'.repeat(64) }, /does not match/],
  ['a.bin', 'touch states/a.bin', {}, /archive_format/],
])('%s from `%s` with %j is refused, and the old content stays', async (name, line, extra, message) => {
  const { refusal, out } = packed(`mkdir -p out/x/app; echo old >out/x/app/run; ${line}`);
  expect(
    await refusal('archive.extracted', { name: out('x'), source: `salt://${name}`, clean: true, ...extra }),
  ).toMatch(message);
});

type Member = [path: string, type?: 'SymbolicLink' | 'Link' | 'Directory', linkpath?: string];

function tarOf(members: Member[]): Buffer {
  const blocks = members.map(([path, type = 'File', linkpath]) => {
    const block = Buffer.alloc(512);
    new Header({ path, type, linkpath, size: 0, mode: 0o777, uid: 0, gid: 0, mtime: new Date(0) }).encode(block);
    return block;
  });
  return Buffer.concat([...blocks, Buffer.alloc(1024)]);
}

const ESCAPES: [string, (outside: string) => Member[], string][] = [
  ['a name with ..', () => [['a/../../outside/victim']], ''],
  ['an absolute name', (outside) => [[`${outside}/victim`]], ''],
  ['its own link', (outside) => [['l', 'SymbolicLink', outside], ['l/victim']], ''],
  ['its own link to a file', (outside) => [['l', 'SymbolicLink', `${outside}/victim`], ['l']], ''],
  [
    'a folder over its own link',
    (outside) => [
      ['l', 'SymbolicLink', outside],
      ['l/', 'Directory'],
    ],
    '',
  ],
  ['a hard link', (outside) => [['h', 'Link', `${outside}/victim`], ['h']], ''],
  [
    'a hard link through its own link',
    (outside) => [
      ['l', 'SymbolicLink', outside],
      ['h', 'Link', 'l/victim'],
    ],
    '',
  ],
  ['a link in the target', () => [['l/victim']], 'ln -s ../outside out/x/l'],
  ['a link to a file in the target', () => [['l']], 'ln -s ../outside/victim out/x/l'],
];

test.each(
  ESCAPES.flatMap((escaping) =>
    [{}, { force: true }, { force: true, options: 'v' }].map(
      (extra) => [escaping[0], extra, escaping[1], escaping[2]] as const,
    ),
  ),
)('an archive does not get out of its target by %s, with %j', async (_, extra, members, line) => {
  const { apply, out, root, sh } = scratch({ files: { 'out/outside/victim': 'precious' } });
  sh(`mkdir out/x; ${line}`);
  const outside = (): string => sh('find out/outside -printf "%p %m %n %s %C@\\n"; ls -A out');
  const before = outside();
  writeFileSync(`${root}/states/a.tar`, tarOf(members(out('outside'))));
  const args = { name: out('x'), source: 'salt://a.tar', enforce_toplevel: false, ...extra };
  // An archive that has one name as two kinds of thing never matches what was extracted from it.
  await apply('archive.extracted', args, { replan: false }).catch((error) =>
    expect(error.name).toMatch(/^(Archive|Execution)Error$/),
  );
  expect(outside()).toBe(before);
});

test('a link that stays inside the target is followed, and clean drops what the archive lacks', async () => {
  const { converge, out, sh, tree } = packed('tar -cf states/a.tar app; mkdir -p out/x/real; ln -s real out/x/app');
  await converge('archive.extracted', { name: out('x'), source: 'salt://a.tar' });
  expect(tree()).toMatchObject({ 'x/app': '-> real', 'x/real/run': 'é' });
  sh('rm out/x/real/run');
  await converge('archive.extracted', { name: out('x'), source: 'salt://a.tar', clean_parent: true });
  expect(tree()).toEqual(TREE);
});

test('a download is fetched once, and not in a dry run, even without keep_source', async () => {
  const { converge, out, root, tree } = packed('tar -czf a.tgz app');
  let requests = 0;
  const origin = await serve(async (_, response) => {
    requests++;
    response.end(await readFile(`${root}/a.tgz`));
  });
  await converge('archive.extracted', {
    name: out('x'),
    source: `${origin}/a.tgz?v=1`,
    source_hash: await hashFile(`${root}/a.tgz`),
    keep_source: false,
  });
  expect([tree(), requests]).toEqual([TREE, 1]);
});
