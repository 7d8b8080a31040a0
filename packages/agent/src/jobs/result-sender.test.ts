import { CHUNK_BYTES } from '@brine/protocol';
import { Refusal } from '@brine/runtime';
import { expect, test, vi } from 'vitest';
import { Connections } from '../link/connections.ts';
import { call, silent } from '../testing/spool.ts';
import { bodyOf, MissingPieceError } from './result-body.ts';
import { ResultSender } from './result-sender.ts';

const jobOf = (size = 1) => ({
  store: 'a',
  jid: '1',
  calls: [call('cmd.run')],
  user: 'root',
  result: { retcode: 0, size },
});

function setUp(masters = 1) {
  const connections = new Connections(masters);
  const spooled = { bodyOf: vi.fn((_, size) => bodyOf(new Uint8Array(size))), markReported: vi.fn(async () => {}) };
  /** `answer` plays the master. Gives the requests that it gets. */
  function connect(store, answer = () => {}) {
    const asked = [];
    const ask = async (method, params) => {
      asked.push(`${method} ${params.jid ?? ''}`.trim());
      return method === 'job.announce' ? { jid: 'new' } : answer(method, params);
    };
    connections.add({ store, master: { ask }, session: { isOpen: true, closed: new Promise(() => {}) } }, store);
    return asked;
  }
  return { sender: new ResultSender(connections, spooled, silent), spooled, connect };
}

test('a result waits for a master of the store that its job came from', async () => {
  const { sender, spooled, connect } = setUp(2);
  const other = connect('b');
  const sending = sender.send(jobOf());
  await sender.sent();
  expect(spooled.markReported).not.toHaveBeenCalled();
  const own = connect('a');
  await sending;
  expect([own, other]).toEqual([['job.return 1'], []]);
  expect(spooled.markReported).toHaveBeenCalledOnce();
});

test('a result is kept, and sent again, until the master has stored it', async () => {
  const { sender, spooled, connect } = setUp();
  const reportedBefore = [];
  connect('a', () => {
    reportedBefore.push(spooled.markReported.mock.calls.length);
    if (reportedBefore.length < 3) throw new Refusal('failed', 'The store is down');
  });
  await sender.send(jobOf());
  expect(reportedBefore).toEqual([0, 0, 0]);
  expect(spooled.markReported).toHaveBeenCalledOnce();
});

test('a result whose store is gone goes under a new jid', async () => {
  const { sender, connect } = setUp();
  const asked = connect('b');
  await sender.send(jobOf());
  expect(asked).toEqual(['job.announce', 'job.return new']);
});

test('a store that does not know the job gets it under a new jid, and stops waiting for the old', async () => {
  const { sender, connect } = setUp();
  const asked = connect('a', (_, { jid }) => {
    if (jid === '1') throw new Refusal('unknown-job', 'No such job');
  });
  await sender.send(jobOf());
  await expect.poll(() => asked).toEqual(['job.return 1', 'job.announce', 'job.return new', 'job.lost 1']);
});

test('a small result does not wait for a large one', async () => {
  const { sender, spooled, connect } = setUp();
  connect('a', (method) => method === 'job.chunk' && new Promise(() => {}));
  void sender.send(jobOf(2 * CHUNK_BYTES));
  await sender.send({ ...jobOf(), jid: '2' });
  expect(spooled.markReported.mock.calls.map(([{ jid }]) => jid)).toEqual(['2']);
});

test('a result that the disk has damaged is reported as lost', async () => {
  const { sender, spooled, connect } = setUp();
  const answer = vi.fn();
  connect('a', answer);
  spooled.bodyOf.mockImplementation(() => {
    throw new MissingPieceError('Piece 0 is missing');
  });
  await sender.send(jobOf());
  expect(answer.mock.calls).toEqual([['job.lost', { jid: '1', detail: expect.stringContaining('damage') }]]);
});
