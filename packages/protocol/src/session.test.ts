import { Handshake, keyPairFrom, MAX_NOISE_MESSAGE } from '@brine/crypto';
import { afterEach, expect, test, vi } from 'vitest';
import { Session } from './session.ts';
import { PAIRED_FRAMES, settle } from './versions.ts';

const SILENCE_MS = 1000;

/** Two ends of one session. `frames` holds what `near` has sent, which `deliver` hands to `far`. */
function pair({ sendLimit = 2 ** 20, receiveLimit = 2 ** 20, capabilities = [] } = {}) {
  const [first, second] = ['initiator', 'responder'].map((role) => new Handshake(role, keyPairFrom(), Buffer.of()));
  second.read(first.write(Buffer.of()));
  first.read(second.write(Buffer.of()));
  second.read(first.write(Buffer.of()));
  const frames = [];
  const heard = [];
  const open = (handshake, transmit) =>
    new Session({
      ciphers: handshake.split(),
      terms: { capabilities: new Set(capabilities) },
      silenceMs: SILENCE_MS,
      sendLimit,
      receiveLimit,
      transmit,
    });
  const near = open(first, (frame) => frames.push(frame));
  const far = open(second, (frame) => near.receive(frame));
  far.dispatch = (_, params) => void heard.push(params);
  const deliver = () => {
    for (const frame of frames.splice(0)) far.receive(frame);
  };
  return { near, far, frames, heard, deliver };
}

afterEach(() => vi.useRealTimers());

test('a message arrives whole at every size around the end of a frame', () => {
  const { near, frames, heard, deliver } = pair();
  const sizes = [1, 2].flatMap((count) => Array.from({ length: 60 }, (_, less) => count * MAX_NOISE_MESSAGE - less));
  for (const size of sizes) near.peer.notify('m', 'x'.repeat(size));
  expect(Math.max(...frames.map(({ length }) => length))).toBe(MAX_NOISE_MESSAGE);
  deliver();
  expect(heard.map(({ length }) => length)).toEqual(sizes);
});

test.each([
  ['changed', ([one]) => [one.map((byte, at) => (at === 2 ? byte ^ 1 : byte))], []],
  ['repeated', ([one]) => [one, one], [1]],
  ['left out', ([, two]) => [two], []],
])('a frame that is %s ends the session', async (_, spoil, expected) => {
  const { near, far, frames, heard } = pair();
  for (const number of [1, 2]) near.peer.notify('m', number);
  for (const frame of [...spoil(frames), frames[1]]) far.receive(frame);
  expect(await far.closed).toContain('a message was invalid');
  expect(heard).toEqual(expected);
});

test('a message over the limit is refused by its sender, and ends the session at its receiver', async () => {
  const { near, far, heard, deliver } = pair({ receiveLimit: 100_000 });
  await expect(near.peer.request('m', 'x'.repeat(2 ** 20))).rejects.toMatchObject({ code: 'too-large' });
  near.peer.notify('m', 'small');
  near.peer.notify('m', 'x'.repeat(200_000));
  deliver();
  expect([heard, await far.closed]).toEqual([['small'], expect.stringContaining('over 100000 bytes')]);
});

test('heartbeats keep an idle session open, and silence ends it with its requests', async () => {
  vi.useFakeTimers();
  const { near, far, deliver } = pair();
  for (let step = 0; step < 50; step++) {
    vi.advanceTimersByTime(SILENCE_MS / 10);
    for (const end of [near, far]) end.tick();
    deliver();
  }
  expect([near.isOpen, far.isOpen]).toEqual([true, true]);
  const unanswered = near.peer.request('m', {});
  vi.advanceTimersByTime(SILENCE_MS + 1);
  near.tick();
  await expect(unanswered).rejects.toThrow('nothing was heard for 1 s');
});

test('two offers settle on the newest version and the capabilities that both have', () => {
  const offer = (oldest, newest, ...capabilities) => ({ oldest, newest, capabilities });
  expect(settle(offer(1, 3, 'a', 'b'), offer(2, 5, 'b', 'c'))).toEqual({ version: 3, capabilities: new Set('b') });
  expect(() => settle(offer(1, 1), offer(2, 3))).toThrow('Upgrade the minion');
  expect(() => settle(offer(2, 3), offer(1, 1))).toThrow('Upgrade the master');
});

test.each([
  ['shares the frame of the next message', [PAIRED_FRAMES], 'short', 1],
  ['goes before the next message to a peer that cannot read pairs', [], 'short', 2],
  ['goes before a long message', [PAIRED_FRAMES], 'x'.repeat(MAX_NOISE_MESSAGE - 31), 2],
])('an answer that is held %s', async (_, capabilities, message, count) => {
  const { near, far, frames, heard, deliver } = pair({ capabilities });
  near.answerHoldMs = () => 60_000;
  const answered = far.peer.request('m', {});
  await new Promise(setImmediate);
  expect(frames).toEqual([]);
  near.peer.notify('m', message);
  expect(frames).toHaveLength(count);
  deliver();
  await answered;
  expect(heard).toEqual([message]);
});

test('an answer that is held goes alone when its time is up, or with the next answer', async () => {
  const { near, far, frames, deliver } = pair({ capabilities: [PAIRED_FRAMES] });
  vi.useFakeTimers();
  near.answerHoldMs = () => 50;
  const answered = Promise.all([1, 2, 3].map(() => far.peer.request('m', {})));
  await vi.advanceTimersByTimeAsync(49);
  expect(frames).toHaveLength(1);
  await vi.advanceTimersByTimeAsync(1);
  expect(frames).toHaveLength(2);
  deliver();
  await answered;
});
