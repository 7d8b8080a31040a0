import { Dict, dict } from '@brine/value';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { compileTarget, type Minion, TARGET_TYPES, TargetError, type TargetType } from './index.ts';

const FLEET: Minion[] = [
  {
    id: 'web1',
    grains: dict({ os: 'Debian', roles: ['web', 'cache'], ipv4: ['10.0.0.1'], ipv6: ['fd00::1'], cpus: 4 }),
    pillar: dict({ app: { url: 'http://a:80', on: true }, users: [{ name: 'ann' }] }),
  },
  {
    id: 'web2',
    grains: dict({ os: 'Ubuntu', team: 'search and rescue', roles: ['web'], ipv4: ['10.0.1.1'] }),
    pillar: new Dict(),
  },
  { id: 'db1', grains: dict({ os: 'Debian', ipv4: ['10.0.0.2'] }), pillar: dict({ app: { url: '*' } }) },
];
const nodegroups = dict({
  webs: 'web*',
  names: ['web1', 'db1'],
  pattern: 'web[2-9]',
  either: 'web1 or db1',
  nested: ['N@webs', 'and', 'G@os:Debian'],
  expression: ['N@webs and not web2'],
  grouped: ['web1 or db1', 'and', 'G@roles:web'],
  pieces: ['web*', 'and not web1'],
  spaced: ['G@team:search and rescue'],
  mixed: ['G@team:search * and web2', 'or', 'G@os:Debian and db1'],
  ping: 'N@pong',
  pong: 'N@ping',
});
const compile = (expression, type: TargetType = 'compound') => compileTarget(expression, type, { nodegroups });
const chosen = (expression, type?: TargetType) =>
  FLEET.filter(compile(expression, type).matches)
    .map(({ id }) => id)
    .join(' ');

test.each<[TargetType, unknown, string]>([
  ['glob', 'web?', 'web1 web2'],
  ['glob', 'WEB*', ''],
  ['list', 'web1,db1,web', 'web1 db1'],
  ['list', ['web2'], 'web2'],
  ['pcre', 'web|1', 'web1 web2'],
  ['grain', 'os:deb*', 'web1 db1'],
  ['grain', 'OS:Debian', ''],
  ['grain', 'roles:cache', 'web1'],
  ['grain', 'roles:1:cache', 'web1'],
  ['grain', 'cpus:4', 'web1'],
  ['grain', 'ipv6:fd00::1', 'web1'],
  ['grain_pcre', 'os:(?:ubu|arch)', 'web2'],
  ['pillar', 'app:url', 'web1 db1'],
  ['pillar', 'app:url:http://a:*', 'web1'],
  ['pillar', 'app:on:true', 'web1'],
  ['pillar', 'users:name:ann', 'web1'],
  ['pillar', '*:on:true', 'web1'],
  ['pillar_exact', 'app:url:*', 'db1'],
  ['pillar_pcre', 'app:url:h.+80$', 'web1'],
  ['ipcidr', '10.0.0.0/24', 'web1 db1'],
  ['ipcidr', 'fd00::1', 'web1'],
  ['nodegroup', 'names', 'web1 db1'],
  ['nodegroup', 'pattern', 'web2'],
  ['nodegroup', 'nested', 'web1'],
  ['nodegroup', 'expression', 'web1'],
  ['nodegroup', 'grouped', 'web1'],
  ['nodegroup', 'pieces', 'web2'],
  ['nodegroup', 'spaced', 'web2'],
  ['nodegroup', 'mixed', 'web2 db1'],
  ['compound', 'db1 or web* and G@os:Ubuntu', 'web2 db1'],
  ['compound', '( db1 or web* ) and G@os:Debian', 'web1 db1'],
  ['compound', 'web* not L@web1', 'web2'],
  ['compound', 'not N@either', 'web2'],
  ['compound', 'I|@app|on|true or S@10.0.1.1 or E@d', 'web1 web2 db1'],
])('%s %j chooses %j', (type, expression, ids) => expect(chosen(expression, type)).toBe(ids));

test.each([
  ['', 'expected a term at the end'],
  ['web* and', 'expected a term at the end'],
  ['or web*', "expected a term before 'or'"],
  ['web1 web2', "expected 'and' or 'or' before 'web2'"],
  ['( web1', 'never closed'],
  ['web1 )', 'closes nothing'],
  ['not (web1 or db1)', 'put spaces around'],
  ['G@os', 'needs a key and a value'],
  ['not E@(', "Invalid compound target 'not E@('"],
  ['S@10.0.0.1/24', 'its network is 10.0.0.0/24'],
  ['R@%cluster', 'not supported'],
  ['not N@web', "Did you mean 'webs'?"],
  ['N@ping', 'ping -> pong -> ping'],
  [`${'( '.repeat(101)}a${' )'.repeat(101)}`, 'nests more than 100 deep'],
  [`${'a or '.repeat(50_000)}a`, 'more than 100000 words'],
])('refuses compound target %#', (expression, message) => expect(() => compile(expression)).toThrow(message));

test('data that is not known matches nothing, even under not, unless other terms decide', () => {
  const answer = (expression: string) => compile(expression).evaluate({ id: 'web1' });
  expect(['not G@os:x', 'web1 or G@os:x', 'db1 and I@a:b'].map(answer)).toEqual([undefined, true, false]);
  expect(compile('not G@os:x').matches({ id: 'web1' })).toBe(false);
});

test('says what a target reads, and which ids it asks for', () => {
  expect(compile('N@names and not L@x or P@os:D')).toMatchObject({
    needs: { grains: true, pillar: false, regex: true },
    listed: ['web1', 'db1'],
  });
});

describe('properties', () => {
  const SEEDED = { seed: 1, numRuns: 1000 };
  const term = fc.constantFrom('web*', 'db1', 'G@os:Debian', 'L@web2,db1', 'I@app:on:true', 'N@either', 'E@.*2');
  const grouped = (text: string) => `( ${text} )`;

  // Each expression comes with the ids that it should choose, worked out with sets.
  const { anyOf } = fc.letrec<Record<string, [text: string, ids: string[]]>>((tie) => ({
    primary: fc.oneof(
      { maxDepth: 2, withCrossShrink: true },
      term.map((text) => [text, chosen(text).split(' ')]),
      tie('anyOf').map(([text, ids]) => [grouped(text), ids]),
    ),
    operand: fc
      .tuple(fc.boolean(), tie('primary'))
      .map(([negated, [text, ids]]) =>
        negated ? [`not ${text}`, FLEET.map(({ id }) => id).filter((id) => !ids.includes(id))] : [text, ids],
      ),
    allOf: fc
      .array(tie('operand'), { minLength: 1, maxLength: 2 })
      .map((parts) => parts.reduce(([a, x], [b, y]) => [`${a} and ${b}`, x.filter((id) => y.includes(id))])),
    anyOf: fc
      .array(tie('allOf'), { minLength: 1, maxLength: 2 })
      .map((parts) => parts.reduce(([a, x], [b, y]) => [`${a} or ${b}`, [...x, ...y]])),
  }));

  test('not binds before and, and that before or', () => {
    const agrees = ([text, ids]) => {
      const target = compile(text);
      return FLEET.every((minion) => target.matches(minion) === ids.includes(minion.id));
    };
    fc.assert(fc.property(anyOf, agrees), SEEDED);
  });

  test('any text is a target or a TargetError', () => {
    const piece = fc.constantFrom(
      ...'()[]*?:,|\\ @',
      ' and ',
      ' or ',
      'not ',
      'os',
      ...[...'GPIJLNSE'].map((c) => `${c}@`),
    );
    const survives = (pieces: string[], type: TargetType) => {
      try {
        FLEET.filter(compile(pieces.join(''), type).matches);
      } catch (error) {
        if (!(error instanceof TargetError)) throw error;
      }
    };
    fc.assert(fc.property(fc.array(piece), fc.constantFrom(...TARGET_TYPES), survives), { ...SEEDED, numRuns: 3000 });
  });
});
