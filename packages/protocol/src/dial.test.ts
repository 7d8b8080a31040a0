import { once } from 'node:events';
import { createServer } from 'node:net';
import { keyPairFrom } from '@brine/crypto';
import { expect, onTestFinished, test, vi } from 'vitest';
import { dial, HANDSHAKES } from './dial.ts';

test('a process makes only so many handshakes at once, and a silent master does not keep their places', async () => {
  const sockets = [];
  const silent = createServer((socket) => sockets.push(socket.on('error', () => {})));
  await once(silent.listen(0, '127.0.0.1'), 'listening');
  const done = new AbortController();
  const options = { host: '127.0.0.1', port: silent.address().port, identity: keyPairFrom(), timeoutMs: 600_000 };
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] });
  const dials = Array.from({ length: HANDSHAKES.atOnce + 5 }, () =>
    dial({ ...options, signal: AbortSignal.any([done.signal]) }),
  );
  onTestFinished(async () => {
    vi.useRealTimers();
    done.abort();
    await Promise.allSettled(dials);
    for (const socket of sockets) socket.destroy();
    silent.close();
  });
  const arrivals = async (count) => {
    while (sockets.length < count) await once(silent, 'connection');
  };

  await arrivals(HANDSHAKES.atOnce);
  // Each that has begun has a deadline, and a time for its place.
  expect(vi.getTimerCount()).toBe(2 * HANDSHAKES.atOnce);
  vi.advanceTimersByTime(HANDSHAKES.placeMs);
  await arrivals(dials.length);
});
