import { Secrets } from '@brine/runtime';
import { dict, toValue } from '@brine/value';
import { expect, test } from 'vitest';
import { Comparison } from './differences.ts';
import { groupAnswers } from './report.ts';

/** Each state is a `file.managed`, with its arguments and what it predicts. */
function dryRun(states, { pillar = {}, contents = {} } = {}) {
  const entries = Object.entries(states);
  return {
    id: 'web1',
    pillar: dict(pillar),
    contents: dict(contents),
    chunks: toValue(
      entries.map(([name, { args }]) => ({ state: 'file', fun: 'managed', __id__: name, name, ...args })),
    ),
    results: dict(
      Object.fromEntries(
        entries.map(([name, { result = null, changes = {}, comment = '' }], __run_num__) => [
          `file_|-${name}_|-${name}_|-managed`,
          { result, changes, comment, __run_num__ },
        ]),
      ),
    ),
  };
}

const compare = (salt, brine) => new Comparison(salt, brine, new Secrets()).differences();

test('each kind of difference is told', async () => {
  const found = await compare(
    dryRun({ a: { args: { mode: 644 } }, b: {}, c: { changes: { user: 'ann' } }, d: {} }, { contents: { b: 'x\n' } }),
    dryRun({ b: { result: false, comment: 'No' }, a: { args: { mode: '644' } }, c: {} }, { contents: { b: 'y\n' } }),
  );
  expect(found.map(({ kind, subject, detail }) => [kind, subject, detail.at(-1)])).toEqual([
    ['order', 'The states run in another order', ' c (file.managed)'],
    ['argument', 'a (file.managed)', "  Brine: '644'"],
    ['prediction', 'b (file.managed)', 'Brine: fails: No'],
    ['prediction', 'c (file.managed)', '  Brine: (not there)'],
    ['state', 'd (file.managed)', 'Only Salt has it.'],
    ['content', 'b', '+y'],
  ]);
});

test('order numbers, comments and the layout of a diff are no differences', async () => {
  const salt = { args: { order: 10_000 }, comment: 'One', changes: { diff: '--- \n+++ \n@@ -1 +1 @@\n-a\n+b\n' } };
  const brine = {
    args: { order: 1 },
    comment: 'Other',
    changes: { diff: '--- a\n+++ b\n@@ -1,2 +1,2 @@\n c\n-a\n+b' },
  };
  const told = { changes: { new: 1 } };
  expect(await compare(dryRun({ a: salt, b: {} }), dryRun({ a: brine, b: told }))).toEqual([]);
});

test('no secret is shown, by its name, by its state or because only one side has it', async () => {
  const side = (mark) =>
    dryRun(
      {
        a: { args: { password: `Xk1-${mark}`, contents: `Xk2-${mark} Xk3-shared` } },
        b: { args: { show_changes: false, contents: `Xk4-${mark}` } },
        c: { result: mark === 'salt', comment: 'Cannot use Xk3-shared' },
      },
      {
        pillar: { plain: `Xk2-${mark}`, db: { password: 'Xk3-shared' } },
        contents: { a: `Xk3-shared\n${mark} Xk2-${mark}\n`, b: `Xk4-${mark}` },
      },
    );
  const found = await compare(side('salt'), side('brine'));
  expect(found.map(({ kind }) => kind).join(' ')).toBe('pillar argument argument prediction content content');
  expect(JSON.stringify(found)).not.toContain('Xk');
});

test('a failure of one is a difference, and of both leaves nothing to compare', async () => {
  const broken = { ...dryRun({}), chunks: ['Bad line\nits text'], results: ['Bad line\nits text'] };
  expect(await compare(dryRun({ a: {} }), broken)).toEqual([
    { kind: 'compile', subject: 'Only Salt compiles the states', detail: ['Brine: Bad line'] },
  ]);
  expect(new Comparison(broken, broken, new Secrets()).commonFailure).toHaveLength(2);
});

test("the fleet's answers are grouped, and a minion without one is not counted as the same", () => {
  const answer = (...subjects) =>
    JSON.stringify({
      verdict: subjects.length > 0 ? 'different' : 'same',
      differences: subjects.map((subject) => ({ kind: 'content', subject, detail: [] })),
    });
  const silent = 'Minion did not return. [No response]\nThe minions may not have all finished';
  expect(
    groupAnswers(
      dict({
        web1: answer('/etc/motd', '/etc/web1.conf'),
        web2: { stdout: answer('/etc/web2.conf'), retcode: 1 },
        db1: `a warning\n${answer()}`,
        db2: silent,
        db3: silent,
        db4: answer('/etc/motd').slice(0, 30),
      }),
    ),
  ).toMatchObject({
    verdict: 'different',
    same: ['db1'],
    differences: [
      { subject: '/etc/web1.conf', minions: ['web1', 'web2'] },
      { subject: '/etc/motd', minions: ['web1'] },
    ],
    failures: [{ minions: ['db2', 'db3'] }, { minions: ['db4'] }],
  });
});
