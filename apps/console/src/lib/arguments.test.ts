import { expect, test } from 'vitest';
import { fill, toRequest } from './arguments.ts';

const param = (name: string, type: string, role = 'named') => ({
  name,
  type,
  role,
  doc: '',
  required: false,
  secret: false,
});
const PARAMS = [
  param('cmd', 'text or list'),
  param('cwd', 'text'),
  param('old', '', 'ignored'),
  param('env', 'mapping'),
  param('timeout', 'number'),
];
const sent = (values, lines = '') => toRequest({ values, lines }, PARAMS);

test('text goes as it was typed, by position for as long as it can', () => {
  expect(sent({ cmd: '[ -f a ] && echo "a: b" # c', cwd: '010' })).toEqual({
    arg: ['[ -f a ] && echo "a: b" # c', '010'],
    kwarg: {},
  });
  expect(sent({ cmd: 'A=1 env', cwd: '/' })).toEqual({ arg: [], kwarg: { cmd: 'A=1 env', cwd: '/' } });
  expect(sent({ cmd: '["ls", "-l"]', env: '{A: 1}', timeout: '5' }).arg).toEqual([
    'cmd=["ls", "-l"]',
    'env={A: 1}',
    'timeout=5',
  ]);
  expect(sent({}, '1.10\n\n7\n"7"\n[1]\nname=7').arg).toEqual(['1.10', 7, '7', [1], 'name=7']);
});

test('a word goes by position whatever its type, as rules name it so', () => {
  const any = (text: string) => toRequest({ values: { text }, lines: '' }, [param('text', 'any')]).arg;
  expect([any('hello'), any('no'), any('1')]).toEqual([['hello'], ['text=no'], ['text=1']]);
});

test("a job's arguments come back as they were given", () => {
  const given = [
    { text: 'echo 1', isText: true },
    { name: 'env', text: '{"A": 1}', isText: false },
    { name: 'other', text: 'no', isText: true },
    { name: 'cwd', text: 'null', isText: false },
  ];
  expect(toRequest(fill(given, PARAMS), PARAMS)).toEqual({ arg: ['echo 1', 'env={"A": 1}', 'other="no"'], kwarg: {} });
});

test('a masked secret is not sent in the place of the true one', () => {
  expect(() => sent({ cmd: 'mysql -p**********' })).toThrow('Type it again');
});
