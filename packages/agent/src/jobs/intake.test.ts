import { readFileSync } from 'node:fs';
import { unpack } from '@brine/value/codec';
import { expect, test, vi } from 'vitest';
import { call, scratchSpool, silent } from '../testing/spool.ts';
import { JobIntake } from './intake.ts';
import { JobJournals, JournalWriter } from './journal.ts';
import { SpooledJobs } from './spooled-jobs.ts';
import { packResult } from './upload.ts';

const ORDER = { jid: '1', calls: [call('cmd.run')], user: 'root', target: '*', targetType: 'glob' };
const succeed = async () => packResult({ value: 'done', retcode: 0 });
const hang = () => new Promise(() => {});

/** A daemon's start on that spool. */
async function start({ spool, folder }, run = succeed) {
  const { jobs: spooled, unreported } = await SpooledJobs.open(spool, '', 1000);
  const runner = { jobs: [], checkRoom: vi.fn(), areHarmless: ([{ fun }]) => fun === 'test.ping', run: vi.fn(run) };
  const sender = { send: vi.fn(async () => {}), sendLost: vi.fn(async () => {}) };
  const stop = new AbortController();
  const journals = new JobJournals(folder, spool.sealer);
  const intake = new JobIntake({ spooled, journals, runner, sender, log: silent, stopping: stop.signal });
  intake.recover(unreported);
  return { intake, spooled, runner, sender, stop };
}

test('a job that is delivered twice at once runs once', async () => {
  const { intake, runner, sender } = await start(await scratchSpool());
  await Promise.all([intake.accept('a', ORDER), intake.accept('a', ORDER)]);
  await intake.settled();
  expect(runner.run).toHaveBeenCalledOnce();
  expect(sender.send).toHaveBeenCalledOnce();
});

test('the same jid from another store is another job', async () => {
  const { intake, runner } = await start(await scratchSpool(), hang);
  await intake.accept('a', ORDER);
  expect(await intake.taken('b', ['1'])).toEqual([]);
  await intake.accept('b', ORDER);
  expect(runner.run).toHaveBeenCalledTimes(2);
});

test('a question about a job that is on its way in waits for it', async () => {
  const { intake } = await start(await scratchSpool(), hang);
  void intake.accept('a', ORDER);
  expect(await intake.taken('a', ['1', '2'])).toEqual(['1']);
});

test('a job that cannot be spooled does not run, and may come again', async () => {
  const disk = await scratchSpool();
  const { intake, runner } = await start(disk, hang);
  vi.spyOn(disk.spool.store, 'commit').mockRejectedValueOnce(new Error('No space left'));
  await expect(intake.accept('a', ORDER)).rejects.toThrow('No space left');
  expect(runner.run).not.toHaveBeenCalled();
  await intake.accept('a', ORDER);
  expect(runner.run).toHaveBeenCalledOnce();
});

test('a job that a restart cut off is not run again, and tells what it had printed', async () => {
  const disk = await scratchSpool();
  const first = await start(disk, (_order, _access, { journal }) => {
    const writer = new JournalWriter(journal.file);
    writer.record({ kind: 'output', command: 1, stream: 'stdout', data: Buffer.from('half way') });
    writer.close();
    return hang();
  });
  await first.intake.accept('a', ORDER);

  const { intake, runner, sender } = await start(disk);
  await intake.accept('a', ORDER);
  await intake.settled();
  expect(runner.run).not.toHaveBeenCalled();
  const [[job, body]] = sender.send.mock.calls;
  expect(job).toMatchObject({ store: 'a', jid: '1', result: { retcode: 1 } });
  expect(unpack((await body.chunks().next()).value)).toMatch(/minion stopped.*half way$/s);
});

test('a result that was not sent is sent by the next start', async () => {
  const disk = await scratchSpool();
  const first = await start(disk);
  await first.intake.accept('a', ORDER);
  await first.intake.settled();

  const { sender, spooled } = await start(disk);
  const [[job]] = sender.send.mock.calls;
  const { value } = await spooled.bodyOf(job, job.result.size).chunks().next();
  expect(unpack(value)).toBe('done');
});

test('a store that has lost a result is told so, and the job is not run again', async () => {
  const disk = await scratchSpool();
  const first = await start(disk);
  await first.intake.accept('a', ORDER);
  await first.intake.settled();
  await first.spooled.markReported({ store: 'a', jid: '1' });

  const { intake, runner, sender } = await start(disk);
  await intake.accept('a', ORDER);
  expect(runner.run).not.toHaveBeenCalled();
  expect(sender.sendLost).toHaveBeenCalledWith('a', '1', expect.stringContaining('not in the store'));
});

test('a full spool refuses further jobs', async () => {
  const { intake } = await start(await scratchSpool(), async () => packResult({ value: 'x'.repeat(2000), retcode: 0 }));
  await intake.accept('a', ORDER);
  await intake.settled();
  await expect(intake.accept('a', { ...ORDER, jid: '2' })).rejects.toMatchObject({ code: 'spool-full' });
});

test('a daemon that is stopping takes only the jobs that look at or end the others', async () => {
  const { intake, runner, stop } = await start(await scratchSpool(), hang);
  runner.jobs.push({ order: ORDER });
  stop.abort();
  void intake.accept('a', { ...ORDER, jid: '2', held: true });
  await intake.accept('a', { ...ORDER, jid: '3', calls: [call('saltutil.running')] });
  expect(await intake.taken('a', ['2', '3'])).toEqual(['3']);
});

/** SQLite syncs its log after each frame that ends a transaction, which is one that has the file's size. */
function syncsIn(folder) {
  const log = readFileSync(`${folder}/spool.sqlite-wal`);
  let syncs = 0;
  for (let at = 32; at < log.length; at += 24 + log.readUInt32BE(8)) if (log.readUInt32BE(at + 4) > 0) syncs++;
  return syncs;
}

test.each([
  ['test.ping', 1],
  ['cmd.run', 2],
])('%s costs %d syncs, with the note that the last result was stored', async (fun, expected) => {
  const disk = await scratchSpool();
  const { intake, spooled, sender } = await start(disk);
  const take = (jid) => intake.accept('a', { ...ORDER, jid, calls: [call(fun)] }).then(() => intake.settled());
  await take('1');
  const before = syncsIn(disk.folder);
  const noted = spooled.markReported(sender.send.mock.calls[0][0]);
  await new Promise(setImmediate);
  await Promise.all([take('2'), noted]);
  expect(syncsIn(disk.folder) - before).toBe(expected);
  const { unreported } = await SpooledJobs.open(disk.spool, '', 1000);
  expect(unreported).toMatchObject([{ jid: '2', result: { retcode: 0 } }]);
});
