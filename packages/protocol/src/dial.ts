import { lookup } from 'node:dns/promises';
import { once } from 'node:events';
import { connect, isIPv6 } from 'node:net';
import { Handshake, type KeyPair, type Voucher } from '@brine/crypto';
import { errorCode, Slots, within } from '@brine/runtime';
import { messageOf } from '@brine/value';
import { context, Dealer } from 'zeromq';
import { Outbox } from './outbox.ts';
import { MESSAGE_LIMITS, Session, tickInterval } from './session.ts';
import { ConnectionError, formatAddress, SOCKET_OPTIONS } from './socket.ts';
import { type Offer, OUR_OFFER, PROLOGUE, readAnswer, settle, writeOffer } from './versions.ts';

// A process may hold a link for each of thousands of devices, and each link takes three sockets.
context.maxSockets = context.maxSocketsLimit;

/**
 * If a process began all its handshakes at once, each would wait behind the others until the master gave it up, and
 * begin again. One that hangs gives its place away after `placeMs`, so that a silent master holds up no other.
 */
export const HANDSHAKES = { atOnce: 64, placeMs: 1000 };
const places = new Slots(HANDSHAKES.atOnce);

const CAUSES: Record<string, string> = {
  ECONNREFUSED: 'connection refused',
  EHOSTUNREACH: 'no route to the host',
  ENETUNREACH: 'the network is unreachable',
  ENOTFOUND: 'the name does not resolve',
  EAI_AGAIN: 'the name server does not answer',
  ABORT_ERR: 'no answer',
};
const causeOf = (error: unknown): string => CAUSES[errorCode(error) ?? ''] ?? messageOf(error);

export interface DialOptions {
  host: string;
  port: number;
  /** Which kind of address to try first, where the name has both. */
  preferIpv6?: boolean | undefined;
  identity: KeyPair;
  timeoutMs: number;
  signal: AbortSignal;
  offer?: Offer;
  /** Throws unless this is the master's key. Nothing about the minion has been sent by then. */
  checkMaster(key: Uint8Array, voucher: Voucher | undefined): Promise<void>;
  onFault(error: unknown): void;
}

/** The connection ended before the master answered, and ZeroMQ does not say why. */
class Unexplained extends ConnectionError {}

const UNANSWERED =
  'the port is open, but the handshake was not answered (the master is starting or busy, or is not a Brine master)';

/** `undefined` if the port takes a connection. */
export async function whyUnreachable(address: string, port: number, timeoutMs: number): Promise<string | undefined> {
  const probe = connect({ host: address, port });
  try {
    await once(probe, 'connect', { signal: AbortSignal.timeout(timeoutMs) });
    return undefined;
  } catch (error) {
    return causeOf(error);
  } finally {
    probe.destroy();
  }
}

async function shakeHands(address: string, options: DialOptions): Promise<Session> {
  const { offer = OUR_OFFER, signal, timeoutMs } = options;
  // No reconnection by ZeroMQ: a new connection needs a new handshake.
  const socket = new Dealer({ ...SOCKET_OPTIONS, ipv6: isIPv6(address), reconnectInterval: -1 });
  let session: Session | undefined;
  let failure: Error = new Unexplained('');
  const hangUp = (reason: string): void => {
    session?.close(reason);
    socket.close();
  };
  const outbox = new Outbox(socket, hangUp);
  const onAbort = (): void => hangUp('this process is stopping');
  const deadline = setTimeout(() => {
    failure = new ConnectionError(`no answer in ${timeoutMs / 1000} s`);
    socket.close();
  }, timeoutMs);
  // What arrived before the connection closed is read first.
  const onClosed = (): void => void setImmediate(hangUp, 'the master closed the connection');
  socket.events.on('close', onClosed).on('disconnect', onClosed);
  signal.addEventListener('abort', onAbort);

  const frames = socket[Symbol.asyncIterator]();
  try {
    signal.throwIfAborted();
    socket.connect(`tcp://${formatAddress(address, options.port)}`);
    const handshake = new Handshake('initiator', options.identity, PROLOGUE);
    outbox.push(handshake.write(writeOffer(offer)));
    const reply = (await frames.next()).value?.[0];
    if (!reply) throw failure;
    if (reply.length === 0) throw new ConnectionError('the master refused the handshake; its log says why');
    const answer = readAnswer(handshake.read(reply));
    const terms = settle(offer, answer);
    await options.checkMaster(handshake.remoteKey, answer.voucher);
    if (socket.closed) throw failure;
    outbox.push(handshake.write(new Uint8Array()));
    session = new Session({
      ciphers: handshake.split(),
      remoteKey: handshake.remoteKey,
      remoteAddress: address,
      terms,
      silenceMs: answer.silenceMs,
      answersHeartbeats: true,
      sendLimit: MESSAGE_LIMITS.master,
      receiveLimit: MESSAGE_LIMITS.minion,
      transmit: (frame) => outbox.push(frame),
      onFault: options.onFault,
    });
    void serve(session, frames, answer.silenceMs).finally(() => signal.removeEventListener('abort', onAbort));
    void session.closed.then(hangUp);
    return session;
  } catch (error) {
    signal.removeEventListener('abort', onAbort);
    socket.close();
    throw error;
  } finally {
    clearTimeout(deadline);
  }
}

async function serve(session: Session, frames: AsyncIterator<Buffer[]>, silenceMs: number): Promise<void> {
  const ticker = setInterval(() => session.tick(), tickInterval(silenceMs));
  try {
    for (let next = await frames.next(); !next.done; next = await frames.next()) {
      const [frame] = next.value;
      if (frame?.length) session.receive(frame);
      else session.close('the master ended the session');
    }
  } catch (error) {
    session.close(messageOf(error));
  } finally {
    clearInterval(ticker);
  }
}

async function tryEachAddress(options: DialOptions): Promise<Session> {
  const { host, port } = options;
  const failed = (why: string, cause: unknown): ConnectionError =>
    new ConnectionError(`Cannot connect to the master at ${formatAddress(host, port)}: ${why}`, { cause });
  const found = await lookup(host, { all: true }).catch((cause) => Promise.reject(failed(causeOf(cause), cause)));
  const addresses = found.sort((a, b) => (options.preferIpv6 ? b.family - a.family : a.family - b.family));
  const reasons: string[] = [];
  let lastError: unknown;
  for (const { address } of addresses) {
    try {
      return await shakeHands(address, options);
    } catch (error) {
      options.signal.throwIfAborted();
      const reason =
        error instanceof Unexplained
          ? ((await whyUnreachable(address, port, options.timeoutMs)) ?? UNANSWERED)
          : messageOf(error);
      reasons.push(address === host ? reason : `${formatAddress(address, port)}: ${reason}`);
      lastError = error;
    }
  }
  throw failed(reasons.join('; '), lastError);
}

/** Opens a session with exactly the given master, trying each address of its name. */
export async function dial(options: DialOptions): Promise<Session> {
  await places.take();
  const opening = tryEachAddress(options);
  void within(HANDSHAKES.placeMs, Promise.allSettled([opening])).then(() => places.give());
  return opening;
}
