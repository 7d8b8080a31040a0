import { describe, expect, test } from 'vitest';
import { scratch } from './testing/tree.ts';

type Args = Record<string, unknown>;
const SOURCES = { 'states/t.j2': '{{ a }} {{ grains.id }}\n', 'states/site/a': 'a', 'states/site/sub/b': 'b' };

/** `@` in an argument stands for the `out` folder. */
function prepare(line: string, args: Args) {
  const box = scratch({ files: SOURCES, pillar: { motd: 'hello', data: { a: [1] } } });
  box.sh(`cd out; ${line}`);
  return { ...box, args: JSON.parse(JSON.stringify({ name: '@/f', ...args }).replaceAll('@/', `${box.out()}/`)) };
}

test.each<[string, string, Args, Record<string, string>]>([
  ['managed', '', { contents: ['a', 1] }, { f: 'a\n1\n' }],
  ['managed', 'echo old >f', { contents: '' }, { f: '' }],
  ['managed', '', {}, { f: '' }],
  ['managed', '', { contents_pillar: 'motd' }, { f: 'hello\n' }],
  ['managed', '', { source: ['salt://no', 'salt://t.j2'], template: 'jinja', context: { a: 1 } }, { f: '1 web1\n' }],
  ['managed', 'ln -s real f', { contents: 'x' }, { f: '-> real', real: 'x\n' }],
  ['managed', 'echo x >real; ln -s real f', { contents: 'x', follow_symlinks: false }, { f: 'x\n', real: 'x\n' }],
  ['managed', '', { contents: 'é', encoding: 'utf-16' }, { f: '\xff\xfe\xe9\0\n\0' }],
  ['managed', 'echo x >f', { mode: 600 }, { f: 'x\n' }],
  ['directory', '', { name: '@/a/b', makedirs: true }, { a: '/', 'a/b': '/' }],
  ['directory', 'echo x >f', { backupname: 'saved' }, { f: '/', saved: 'x\n' }],
  [
    'directory',
    'mkdir -p f/a f/b; touch f/a/x.keep f/a/y f/b/z',
    { clean: true, exclude_pat: '*.keep' },
    { f: '/', 'f/a': '/', 'f/a/x.keep': '' },
  ],
  ['directory', 'mkdir f real; touch real/x; ln -s ../real f/l', { clean: true }, { f: '/', real: '/', 'real/x': '' }],
  ['directory', 'mkdir f; touch "f/$(printf "caf\\351")"', { clean: true }, { f: '/' }],
  [
    'recurse',
    'mkdir -p f/a; touch f/sub f/extra',
    { source: 'salt://site', clean: true },
    { f: '/', 'f/a': 'a', 'f/sub': '/', 'f/sub/b': 'b' },
  ],
  ['recurse', 'mkdir ../states/void', { source: 'salt://void' }, { f: '/' }],
  ['absent', 'mkdir real; touch real/x; ln -s real f', { name: '@/f/' }, { real: '/', 'real/x': '' }],
  ['absent', 'mkfifo f', {}, {}],
  ['symlink', 'ln -s old f', { target: 'new' }, { f: '-> new' }],
  ['symlink', 'mkdir f; touch f/x', { target: 'new', force: true }, { f: '-> new' }],
  ['hardlink', 'echo a >a; echo b >f', { target: '@/a', force: true }, { a: 'a\n', f: 'a\n' }],
  [
    'copy',
    'mkdir a; echo x >a/x; ln -s x a/l',
    { source: '@/a' },
    { a: '/', 'a/x': 'x\n', 'a/l': '-> x', f: '/', 'f/x': 'x\n', 'f/l': '-> x' },
  ],
  ['rename', 'echo a >a; mkdir f', { source: '@/a', force: true }, { f: 'a\n' }],
  ['touch', 'echo x >f', { mtime: 1000 }, { f: 'x\n' }],
  ['mknod', '', { ntype: 'p' }, { f: 'special' }],
  ['decode', '', { encoded_data: '/wA=' }, { f: '\xff\0' }],
  ['serialize', '', { dataset_pillar: 'data' }, { f: 'a:\n- 1\n' }],
  ['serialize', 'echo "b: 2" >f', { dataset: { a: 1 }, merge_if_exists: true }, { f: 'a: 1\nb: 2\n' }],
  [
    'serialize',
    'echo "b = 2.0" >f',
    { dataset: { t: { a: 1 } }, serializer: 'toml', merge_if_exists: true },
    { f: 'b = 2.0\n\n[t]\na = 1\n\n' },
  ],
  ['tidied', 'mkdir f; touch f/new; touch -d "9 days ago" f/old', { age: 7 }, { f: '/', 'f/new': '' }],
  ['tidied', 'mkdir f; touch f/small; seq 999 >f/big', { size: '1K' }, { f: '/', 'f/small': '' }],
  ['pruned', 'mkdir -p f/a/b f/c; touch f/c/x', { ignore_errors: true }, { f: '/', 'f/c': '/', 'f/c/x': '' }],
  [
    'retention_schedule',
    'mkdir f; touch -d 2020-01-01 f/a; touch f/b',
    { retain: { most_recent: 1 } },
    { f: '/', 'f/b': '' },
  ],
  [
    'patch',
    'echo a >f; printf -- "--- f\\n+++ f\\n@@ -1 +1 @@\\n-a\\n+b\\n" >../states/p',
    { source: 'salt://p' },
    { f: 'b\n' },
  ],
])('file.%s after `%s` with %j converges', async (fun, line, given, expected) => {
  const { args, converge, tree } = prepare(line, given);
  await converge(`file.${fun}`, args);
  expect(tree()).toEqual(expected);
});

test.each<[string, string, Args, RegExp]>([
  ['managed', '', { name: '@/no/f', contents: 'x' }, /Parent directory not present/],
  ['managed', 'mkdir f', { contents: 'x' }, /is a directory/],
  ['managed', 'mkfifo f', { contents: 'x' }, /not a file/],
  ['managed', '', { contents: 'x', user: 'no-such-user' }, /User no-such-user is not available/],
  ['managed', '', { mode: 999 }, /octal mode/],
  ['managed', '', { contents_pillar: 'no:key' }, /Pillar no:key does not exist/],
  ['managed', '', { contents: '€', encoding: 'latin-1' }, /latin-1 lacks/],
  ['managed', 'echo old >f', { contents: 'new', check_cmd: 'grep -q old' }, /check_cmd execution failed/],
  ['managed', '', { source: 'ftp://example.invalid/f' }, /Cannot use the source/],
  ['directory', 'touch f', {}, /exists and is a file/],
  ['directory', 'mkdir f', { recurse: ['owner'] }, /must be a list of some of/],
  ['recurse', 'mkdir f; touch f/x', { source: 'salt://typo', clean: true }, /'typo' does not exist/],
  ['symlink', 'touch f saved', { target: 'x', backupname: 'saved' }, /backup target/],
  ['symlink', 'echo x >f; ln -s . here', { target: '@/here/f', force: true }, /would destroy it/],
  ['symlink', 'mkdir f; touch f/x', { target: 'f/x', force: true }, /would destroy it/],
  ['rename', 'mkdir f; touch f/x', { source: '@/f/x', force: true }, /one lies inside the other/],
  ['copy', 'mkdir a', { name: '@/a/b', source: '@/a' }, /one lies inside the other/],
  [
    'serialize',
    'echo "{" >f',
    { dataset: { a: 1 }, serializer: 'json', merge_if_exists: true },
    /Failed to deserialize/,
  ],
  ['decode', '', { encoded_data: '%%' }, /not base64/],
  ['pruned', 'mkdir f; touch f/x', {}, /^Failed to remove directory/],
  ['retention_schedule', 'mkdir f; touch f/a', { retain: { first_of_moth: 1 } }, /first_of_month/],
  [
    'patch',
    'echo z >f; printf -- "--- f\\n+++ f\\n@@ -1 +1 @@\\n-a\\n+b\\n" >../states/p',
    { source: 'salt://p' },
    /would not apply cleanly/,
  ],
  ['exists', '', {}, /does not exist/],
  ['missing', 'touch f', {}, /exists/],
])('file.%s after `%s` with %j fails and changes nothing', async (fun, line, given, message) => {
  const { args, refusal } = prepare(line, given);
  expect(await refusal(`file.${fun}`, args)).toMatch(message);
});

test('recursive modes do not reach through a link', async () => {
  const { args, converge, sh } = prepare('mkdir f; touch f/x outside; ln -s ../outside f/l', {
    mode: 700,
    recurse: ['mode'],
  });
  await converge('file.directory', args);
  expect(sh('cd out; stat -c %a f f/x outside')).toBe('700\n700\n644\n');
});

test('a backup is as private as its file, and can be restored', async () => {
  const { args, converge, context, sh, tree } = prepare('echo old >f; chmod 600 f', {
    contents: 'new',
    backup: 'minion',
  });
  await converge('file.managed', args);
  expect(sh('stat -c %a cache/file_backup; find cache -type f -printf "%m\\n"')).toBe('700\n600\n');
  await context.call('file.restore_backup', [args.name, 0]);
  expect(tree()).toEqual({ f: 'old\n' });
});

describe('a diff', () => {
  const pillar = { db: { password: 'new-hunter2' }, pin: '12', quoted: { token: 'new"hunter2' } };

  test.each<[string, Args]>([
    ['file.managed', { contents: 'pw = {{ pillar.db.password }}', template: 'jinja' }],
    ['file.managed', { source: 'salt://plain' }],
    ['file.managed', { contents_pillar: 'pin' }],
    ['file.replace', { pattern: '= .*', repl: '= new-hunter2' }],
    ['file.line', { mode: 'replace', match: 'pw', content: 'pw = new-hunter2' }],
    ['file.keyvalue', { key: 'pw', value: 'new-hunter2', separator: ' = ' }],
    ['file.blockreplace', { content: 'new-hunter2', append_if_not_found: true }],
    ['file.append', { text: 'new-hunter2' }],
    ['file.prepend', { text: 'new-hunter2' }],
    ['file.serialize', { dataset_pillar: 'quoted', serializer: 'json' }],
    ['ini.options_present', { sections: { pw: 'new-hunter2' } }],
  ])('of %s %j shows neither the new secret nor the old', async (fun, args) => {
    const { context, converge, out } = scratch({
      pillar,
      files: { 'out/f': 'pw = old-hunter1\n', 'states/plain': 'new-hunter2' },
    });
    await context.pillar();
    expect(JSON.stringify(await converge(fun, { name: out('f'), ...args }))).not.toMatch(/hunter|12/);
  });

  test('of a merge, which is by key, shows neither', async () => {
    const files = { 'out/f': '{"dsn": "old-hunter1", "port": 80}' };
    const { context, converge, out } = scratch({ pillar, files });
    await context.pillar();
    const dataset = { dsn: 'new-hunter2', port: 81 };
    const result = JSON.stringify(
      await converge('file.serialize', { name: out('f'), dataset, serializer: 'json', merge_if_exists: true }),
    );
    expect(result).toContain('"port":{"old":80,"new":81}');
    expect(result).not.toContain('hunter');
  });

  test('of a function is hidden although nothing has read the pillar yet', async () => {
    const { context, out } = scratch({ pillar, files: { 'out/f': 'old-hunter1\n' } });
    expect(await context.call('file.replace', [out('f'), '.+', 'new-hunter2'])).toBe(
      '--- \n+++ \n@@ -1 +1 @@\n-**********\n+**********\n',
    );
  });

  test.each([
    ['a large file', 'x\n'.repeat(5_000_000), /^Replace large file$/],
    ['thousands of changed lines', 'x\n'.repeat(3000), /^--- \n\+\+\+ \n@@ -1 \+1,3000 @@\n-old\n\+x\n/],
  ])('of %s stays cheap', async (_, content, diff) => {
    const { apply, out } = scratch({ files: { 'out/f': 'old\n', 'states/f': content } });
    const { changes } = await apply('file.managed', { name: out('f'), source: 'salt://f' });
    expect(changes).toEqual({ diff: expect.stringMatching(diff) });
  });
});

test('a name that a shell would act on reaches programs as it is', async () => {
  const name = `-a b'"$(exit 1)\`exit 1\`;*`;
  const patch = '--- f\n+++ f\n@@ -1 +1 @@\n-a\n+b\n';
  const { converge, out, sh, tree } = scratch({ files: { [`out/${name}`]: 'old\n', 'states/p': patch } });
  sh('tar -cf states/a.tar -C states p');
  await converge('file.managed', { name: out(name), contents: 'a', check_cmd: 'test -f', tmp_ext: name });
  await converge('file.patch', { name: out(name), source: 'salt://p' });
  await converge('file.mknod', { name: out(`${name}1`), ntype: 'p' });
  const archive = { source: 'salt://a.tar', options: 'v', enforce_toplevel: false };
  await converge('archive.extracted', { name: out(`${name}2`), ...archive });
  expect(tree()).toEqual({ [name]: 'b\n', [`${name}1`]: 'special', [`${name}2`]: '/', [`${name}2/p`]: patch });
});
