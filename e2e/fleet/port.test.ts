import { keyPairFrom } from '@brine/crypto';
import { Listener } from '@brine/protocol/listener';
import { createLogger } from '@brine/runtime';
import { expect, onTestFinished, test } from 'vitest';
import { Request } from 'zeromq';
import { freePort } from '../support/commands.ts';
import { Fleet } from '../support/fleet.ts';
import { frame, frameHead, MORE, zmtpPeer } from '../support/zmtp.ts';

const MiB = 2 ** 20;
const DELIMITER = frame(MORE, Buffer.of());

/** A port that answers each request in Salt's protocol with its length. */
async function saltPort() {
  const lengths = [];
  const answer = async ({ length }) => {
    lengths.push(length);
    return Buffer.from(String(length));
  };
  const listener = await Listener.open({
    ...{ host: '127.0.0.1', port: 0, identity: keyPairFrom(), silenceMs: 25_000, log: createLogger(() => {}) },
    salt: { maxMessageBytes: 64 * MiB, answer },
    onSession() {},
  });
  onTestFinished(() => listener.close());
  return { port: listener.port, lengths };
}

test('a message that never ends closes its connection, and the master goes on', async () => {
  const publish_port = await freePort();
  const fleet = await Fleet.start({ minions: ['web1'], master: { salt_minions: true, publish_port } });
  const part = frame(MORE, Buffer.alloc(60_000));
  for (const [bytes, reason, port = fleet.port] of [
    [[part, part], 'a message had too many parts'],
    [[DELIMITER, DELIMITER, DELIMITER], 'a message had too many parts'],
    [[frameHead(0, 2 ** 40)], `a message of ${2 ** 40} bytes is over the limit of 65535`],
    [[frameHead(4, MiB)], `a message of ${MiB} bytes is over the limit of 4096`],
    [[frame(MORE, Buffer.of(1)), DELIMITER], 'a message had too many parts', publish_port],
  ]) {
    const socket = zmtpPeer(port);
    socket.write(Buffer.concat(bytes));
    await expect.poll(() => socket.closed).toBe(true);
    await expect.poll(() => fleet.master.stderr).toContain(`The connection from 127.0.0.1 was closed: ${reason}`);
  }
  expect(await fleet.salt('web1', 'test.ping')).toEqual({ web1: true });
});

test("ZeroMQ's own REQ socket is served at every size of frame, and its pings are answered", async () => {
  const { port } = await saltPort();
  // The time-out would follow the interval, and a busy machine would miss it.
  const socket = new Request({ linger: 0, heartbeatInterval: 20, heartbeatTimeout: 60_000 });
  onTestFinished(() => socket.close());
  socket.connect(`tcp://127.0.0.1:${port}`);
  for (const size of [0, 1, 255, 256, 65_536, 65_537, 5 * MiB]) {
    await socket.send(Buffer.alloc(size));
    expect(String(await socket.receive())).toBe(String(size));
  }
  let heard = '';
  const peer = zmtpPeer(port).on('data', (bytes) => {
    heard += bytes.toString('latin1');
  });
  peer.write(frame(4, Buffer.from('\x04PING\0\0context')));
  await expect.poll(() => heard).toContain('\x04\x0c\x04PONGcontext');
});

test('a message may arrive a byte at a time', async () => {
  const { port, lengths } = await saltPort();
  const socket = zmtpPeer(port);
  for (const byte of Buffer.concat([DELIMITER, frame(0, Buffer.alloc(20))])) {
    await new Promise((resolve) => socket.write(Buffer.of(byte), () => setTimeout(resolve, 1)));
  }
  await expect.poll(() => lengths).toEqual([20]);
});

test('large requests that are still arriving share 256 MiB, and the next one waits for room', async () => {
  const { port, lengths } = await saltPort();
  const send = (...bytes) => {
    const socket = zmtpPeer(port);
    socket.write(Buffer.concat([DELIMITER, ...bytes]));
    return socket;
  };
  const roundTrip = async (size) => {
    send(frame(0, Buffer.alloc(size)));
    await expect.poll(() => lengths).toContain(size);
  };
  const stalled = Array.from({ length: 4 }, () => send(frameHead(0, 64 * MiB)));
  await roundTrip(1);
  send(frame(0, Buffer.alloc(100_000)));
  await roundTrip(2);
  await roundTrip(3);
  expect(lengths).toEqual([1, 2, 3]);
  stalled[0].destroy();
  await expect.poll(() => lengths).toContain(100_000);
});
