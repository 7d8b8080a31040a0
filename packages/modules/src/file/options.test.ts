import { expect, test, vi } from 'vitest';
import { runState } from '../testing/context.ts';
import { scratch } from './testing/tree.ts';

test.each([
  ['depth = 0\n', { key: 'depth', value: 3 }, 'depth = 3\n'],
  ['depth=0\n', { key: 'depth', value: 3, separator: ' = ' }, 'depth=3\n'],
  ['UseDNS\tyes\nUseDNSx y\n', { key: 'UseDNS', value: 'no', separator: ' ' }, 'UseDNS\tno\nUseDNSx y\n'],
  ['#Port \t22\n', { key: 'Port', value: 2, separator: ' ', uncomment: '#' }, 'Port 2\n'],
  ['a b\t1\n', { key: 'a b', value: 2, separator: '\t' }, 'a b\t2\n'],
  ['# note\na=1\nb=2\n', { key: 'b', value: 2, prune: true }, 'b=2\n'],
])('file.keyvalue on %j with %j', async (before, args, after) => {
  const { out, converge, tree } = scratch({ files: { 'out/f': before } });
  await converge('file.keyvalue', { name: out('f'), append_if_not_found: true, ...args });
  expect(tree().f).toBe(after);
});

test.each(['append', 'prepend'])('file.%s can keep its diff to itself', async (fun) => {
  const { out, converge } = scratch({ files: { 'out/f': 'a\n' } });
  const changes = await converge(`file.${fun}`, { name: out('f'), text: 'b', show_changes: false });
  expect(changes).toEqual({ diff: '<show_changes=False>' });
});

test('file.recurse merges its sources, and copies files whose names look like a query', async () => {
  const paths = ['own/a', 'own/b', 'all/a', 'all/b/hidden', 'all/c?saltenv=x'];
  const { out, converge, tree } = scratch({ files: Object.fromEntries(paths.map((path) => [`states/${path}`, path])) });
  await converge('file.recurse', { name: out(), source: ['salt://none', 'salt://own', 'salt://all'], merge: true });
  expect(tree()).toEqual({ a: 'own/a', b: 'own/b', 'c?saltenv=x': 'all/c?saltenv=x' });
});

test('an INI file in UTF-16 stays so', async () => {
  const { out, sh, converge } = scratch({ files: { 'out/f': Buffer.from('\ufeff[s]\r\na=é\r\n', 'utf16le') } });
  await converge('ini.options_present', { name: out('f'), sections: { s: { b: 'ü' } }, encoding: 'utf-16' });
  expect(sh('iconv -f utf-16 -t utf-8 out/f')).toBe('[s]\r\na=é\r\nb=ü\r\n');
});

test('file.managed sets an SELinux label, and enters it in the policy', async ({ onTestFinished }) => {
  // Stand-ins, since the label of a real file needs a kernel with SELinux.
  const programs = {
    stat: 'echo "system_u:object_r:$(cat "$(dirname "$0")/type"):s0:c1"',
    chcon: 'echo "$1" | cut -d= -f2 >"$(dirname "$0")/type"',
    semanage: 'echo "$@" >"$(dirname "$0")/policy"',
  };
  const files = Object.fromEntries(
    Object.entries(programs).map(([name, line]) => [`bin/${name}`, `#!/bin/sh\n${line}`]),
  );
  const { root, out, sh, converge } = scratch({ files: { ...files, 'bin/type': 'tmp_t' } });
  sh('chmod +x bin/*');
  vi.stubEnv('PATH', `${root}/bin:${process.env.PATH}`);
  onTestFinished(() => void vi.unstubAllEnvs());
  const changes = await converge('file.managed', {
    name: out('a.conf'),
    contents: 'x',
    selinux: { setype: 'etc_t', serange: 's0:c1' },
  });
  expect(changes).toEqual({ diff: 'New file', selinux: { Old: 'Type: tmp_t', New: 'Type: etc_t' } });
  expect(sh('cat bin/policy')).toMatch(/^fcontext --add --type=etc_t --range=s0:c1 -- \/.*a\\\.conf$/m);
});

test('a dry run of file.patch waits for a local patch that an earlier state may write', async () => {
  const { context, out } = scratch({ files: { 'out/f': '' } });
  const predicted = await runState(context, 'file.patch', { name: out('f'), source: out('p') }, { test: true });
  expect(predicted).toMatchObject({ result: null, comment: expect.stringContaining('unless an earlier one') });
});
