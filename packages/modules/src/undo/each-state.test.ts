// A state that changes a file by other means than the shared helpers is not recorded, and nothing else would show it.
import { mkdirSync, symlinkSync, utimesSync } from 'node:fs';
import { expect, it } from 'vitest';
import { fileStates } from '../file/states.ts';
import { hostStates } from '../hosts/states.ts';
import { iniStates } from '../ini/states.ts';
import { machine } from './testing/machine.ts';

const FILE = '# note\nkey=1\nBEGIN\nEND\n';
const file = { name: 'file' };
const ini = { name: 'ini' };
const CASES = {
  'file.absent': file,
  'file.append': { ...file, text: 'more' },
  'file.blockreplace': { ...file, marker_start: 'BEGIN', marker_end: 'END', content: 'more' },
  'file.comment': { ...file, regex: '^key' },
  'file.copy': { name: 'new', source: 'file' },
  'file.decode': { ...file, encoded_data: 'bmV3' },
  'file.directory': { name: 'folder', clean: true, mode: '700' },
  'file.hardlink': { name: 'new', target: 'file' },
  'file.keyvalue': { ...file, key: 'key', value: '2' },
  'file.line': { ...file, mode: 'delete', match: 'key' },
  'file.managed': { ...file, contents: 'new' },
  'file.mknod': { name: 'new', ntype: 'p' },
  'file.prepend': { ...file, text: 'more' },
  'file.pruned': { name: 'empty' },
  'file.recurse': { name: 'folder', source: 'salt://tree', clean: true },
  'file.rename': { name: 'new', source: 'folder' },
  'file.replace': { ...file, pattern: '1', repl: '2' },
  'file.retention_schedule': { name: 'folder', retain: { most_recent: 1 } },
  'file.serialize': { ...file, dataset: { a: 1 }, serializer: 'json' },
  'file.symlink': { name: 'link', target: 'folder' },
  'file.tidied': { name: 'folder', age: 1, time_comparison: 'mtime' },
  'file.touch': { name: 'new' },
  'file.uncomment': { ...file, regex: 'note' },
  'host.absent': { name: 'old.example', ip: '192.0.2.1' },
  'host.only': { name: '192.0.2.1', hostnames: ['new.example'] },
  'host.present': { name: 'new.example', ip: '192.0.2.2' },
  'ini.options_absent': { ...ini, sections: { main: ['key'] } },
  'ini.options_present': { ...ini, sections: { main: { key: 2 } } },
  'ini.sections_absent': { ...ini, sections: ['main'] },
  'ini.sections_present': { ...ini, sections: ['more'] },
};
const CHANGE_NO_FILE = ['file.accumulated', 'file.cached', 'file.exists', 'file.missing', 'file.not_cached'];
const TESTED_APART = ['file.patch'];

it('has a case for each state that undo says it puts back', () => {
  const all = Object.entries({ file: fileStates, host: hostStates, ini: iniStates }).flatMap(
    ([module, { functions }]) => Object.keys(functions).map((name) => `${module}.${name}`),
  );
  expect([...Object.keys(CASES), ...CHANGE_NO_FILE, ...TESTED_APART].sort()).toEqual(all.sort());
});

it.for(Object.entries(CASES))('undoes %s', async ([fun, args]) => {
  const { context, apply, undo, snapshot, at } = machine({
    files: {
      'top/file': FILE,
      'top/ini': '[main]\nkey = 1\n',
      'top/hosts': '192.0.2.1 old.example\n',
      'top/folder/old': FILE,
      'top/folder/new': FILE,
      'states/tree/new': '',
    },
  });
  context.opts.set('hosts.file', at('hosts'));
  // Else the states would change this machine's own.
  expect(await context.call('hosts.get_ip', ['old.example'])).toBe('192.0.2.1');
  utimesSync(at('folder/old'), 1, 1);
  mkdirSync(at('empty'));
  symlinkSync('file', at('link'));
  const paths = ['name', 'source', 'target']
    .filter((key) => /^[a-z]+$/.test(args[key] ?? ''))
    .map((key) => [key, at(args[key])]);
  const before = snapshot();
  const { jid, results } = await apply([[fun, { ...args, ...Object.fromEntries(paths) }]]);
  expect(results).toMatchObject([{ result: true }]);
  expect(snapshot()).not.toEqual(before);
  expect([(await undo(jid)).retcode, snapshot()]).toEqual([0, before]);
});
