import { dict } from '@brine/value';
import { expect, test } from 'vitest';
import { formatOutput } from './index.ts';

const planWith = (fields: object) =>
  dict({
    id: 'plan-1',
    status: 'ready',
    expires: 'noon',
    target: 'web*',
    sls: [],
    summary: { changes: 1, unpredictable: 0, changing: 2, unchanged: 1, failed: 0, unplanned: 1 },
    ...fields,
  });
const show = async (name: string, fields: object, options = {}) =>
  [...(await formatOutput(name, planWith(fields), options))].join('');

test('shows each change with its minions and its cause, and ends with what to do', async () => {
  const changes = { diff: '--- \n+++ \n@@ -1 +1 @@\n-a\n+b\n', mode: '0644' };
  const text = await show('plan', {
    files: { ref: 'next', commits: ['0123456789abcdef'] },
    changes: [{ state: 'file.managed /a', comment: 'To be changed', changes, minions: ['w1', 'w2'], cause: 'change' }],
    unplanned: [{ reason: 'Offline.', minions: ['w4'] }],
  });
  expect(text).toBe(`plan-1: highstate on web*, files from next (0123456789)

Caused by this change:

~ file.managed /a
    2 minions: w1, w2
    @@ -1 +1 @@
    -a
    +b
    mode: 0644

Not planned, and left out of an apply:

? no plan
    1 minion: w4
    Offline.

Plan: 1 change on 2 minions; 1 unchanged, 0 failing, 1 not planned.
To apply it, until noon: brine apply plan-1
`);
});

test("a minion's text is neither markup nor a terminal's command", async () => {
  const changes = [{ state: 'file.managed `a`\n# b', changes: { diff: '+````\n+<img>\x1b[2J\n' }, minions: ['@all'] }];
  const markdown = await show('markdown', { changes });
  expect(markdown).toContain('**`` file.managed `a` # b ``** on `1 minion: @all`');
  expect(markdown).toContain('`````diff\n+````\n+<img>\\x1b[2J\n`````\n');
  expect(await show('plan', { changes }, { terminal: true })).not.toContain('\x1b');
});
