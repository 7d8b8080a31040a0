import { existsSync, readFileSync, statSync, truncateSync } from 'node:fs';
import { expect, test } from 'vitest';
import { newSealer, scratchFolder } from '../testing/spool.ts';
import { JobJournals, JournalWriter } from './journal.ts';

const JOB = { store: 'a', jid: '1' };
const returned = (value) => ({ kind: 'returned', value });

function write(journal, ...values) {
  const writer = new JournalWriter(journal.file);
  const positions = values.map((value) => writer.record(returned(value)));
  writer.close();
  return positions;
}

async function read(journal, from?) {
  const values = [];
  const records = journal.records(from);
  let next = await records.next();
  for (; !next.done; next = await records.next()) values.push(next.value.value);
  return { values, isComplete: next.value };
}

test('the next daemon reads the records, which are not in clear on disk', async () => {
  const folder = scratchFolder();
  const sealer = newSealer();
  const journal = new JobJournals(folder, sealer).of(JOB);
  write(journal, 'hunter2', 'second');
  expect(await read(new JobJournals(folder, sealer).of(JOB))).toEqual({
    values: ['hunter2', 'second'],
    isComplete: true,
  });
  expect(readFileSync(journal.file.path).includes('hunter2')).toBe(false);
});

test("reading can begin at a record's position", async () => {
  const journal = new JobJournals(scratchFolder(), newSealer()).of(JOB);
  const [, second] = write(journal, 'a', 'b', 'c');
  expect((await read(journal, second)).values).toEqual(['b', 'c']);
});

test('a torn record costs only itself', async () => {
  const journal = new JobJournals(scratchFolder(), newSealer()).of(JOB);
  write(journal, 'a', 'b');
  truncateSync(journal.file.path, statSync(journal.file.path).size - 3);
  expect((await read(journal)).values).toEqual(['a']);
});

test('a journal under a key that is gone is not taken for a job that did nothing', async () => {
  const folder = scratchFolder();
  write(new JobJournals(folder, newSealer()).of(JOB), 'a');
  expect(await read(new JobJournals(folder, newSealer()).of(JOB))).toEqual({ values: [], isComplete: false });
});

test('a job that records nothing makes no file', async () => {
  const journal = new JobJournals(scratchFolder(), newSealer()).of(JOB);
  write(journal);
  expect(existsSync(journal.file.path)).toBe(false);
  expect(await read(journal)).toEqual({ values: [], isComplete: true });
});

test('a start removes the journals that no job needs', () => {
  const journals = new JobJournals(scratchFolder(), newSealer());
  const both = [journals.of(JOB), journals.of({ ...JOB, store: 'b' })];
  for (const journal of both) write(journal, 'a');
  journals.keepOnly([both[0]]);
  expect(both.map(({ file }) => existsSync(file.path))).toEqual([true, false]);
});
