import { keyPairFrom } from '@brine/crypto';
import { createLogger, Pacer } from '@brine/runtime';
import { expect, onTestFinished, test, vi } from 'vitest';
import { dial } from './dial.ts';
import { Listener } from './listener.ts';
import { tickInterval } from './session.ts';

const SILENCE_MS = 27_000;

/** A real port, and a clock that a test can put forward. */
async function master() {
  const now = performance.now.bind(performance);
  const clock = { leadMs: 0 };
  vi.spyOn(performance, 'now').mockImplementation(() => now() + clock.leadMs);
  vi.useFakeTimers({ toFake: ['setInterval', 'clearInterval'] });
  const sessions = [];
  const listener = await Listener.open({
    host: '127.0.0.1',
    port: 0,
    identity: keyPairFrom(),
    silenceMs: SILENCE_MS,
    log: createLogger(() => {}),
    onSession: (session) => sessions.push(session),
  });
  const done = new AbortController();
  onTestFinished(() => {
    done.abort();
    listener.close();
    vi.useRealTimers();
    vi.restoreAllMocks();
  });
  const connect = () =>
    dial({
      host: '127.0.0.1',
      port: listener.port,
      identity: keyPairFrom(),
      timeoutMs: 60_000,
      signal: AbortSignal.any([done.signal]),
      checkMaster: async () => {},
      onFault: () => {},
    });
  return { clock, sessions, connect };
}

async function until(condition) {
  while (!condition()) await new Promise(setImmediate);
}

test('a master whose every turn takes a second still gets round to each heartbeat in time', async () => {
  const { clock, sessions, connect } = await master();
  await Promise.all(Array.from({ length: 40 }, connect));
  await until(() => sessions.length === 40);
  vi.spyOn(Pacer.prototype, 'turn').mockImplementation(async () => {
    clock.leadMs += 1000;
  });
  const ticks = sessions.map((session) => vi.spyOn(session, 'tick'));
  vi.advanceTimersByTime(tickInterval(SILENCE_MS));
  await until(() => ticks.every(({ mock }) => mock.calls.length > 0));
  expect(clock.leadMs).toBeLessThan(SILENCE_MS / 4);
});

test('a handshake that has been answered ends ahead of those that wait', async () => {
  const { sessions, connect } = await master();
  const turn = vi.spyOn(Pacer.prototype, 'turn').mockReturnValueOnce(undefined);
  turn.mockReturnValue(new Promise(() => {}));
  await connect();
  await until(() => sessions.length > 0 || turn.mock.calls.length > 1);
  expect(sessions).toHaveLength(1);
});

test("a minion whose message waits in the master's queue is not taken for silent", async () => {
  const { clock, sessions, connect } = await master();
  const [speaker] = [await connect(), await connect()];
  await until(() => sessions.length === 2);
  const [heard, silent] = sessions;
  heard.dispatch = vi.fn();
  const waiting = [];
  vi.spyOn(Pacer.prototype, 'turn').mockImplementationOnce(() => new Promise((resolve) => waiting.push(resolve)));
  speaker.peer.notify('late', {});
  await until(() => waiting.length > 0);
  for (let step = 0; step < 24; step++) {
    clock.leadMs += tickInterval(SILENCE_MS);
    for (const session of sessions) session.tick();
  }
  expect([heard.isOpen, silent.isOpen]).toEqual([true, false]);
  waiting[0]();
  await until(() => heard.dispatch.mock.calls.length > 0 || !heard.isOpen);
  expect(heard.dispatch).toHaveBeenCalledWith('late', {});
});
