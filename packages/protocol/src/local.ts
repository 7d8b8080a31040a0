import { once } from 'node:events';
import { rmSync } from 'node:fs';
import { connect, createServer, type Server, type Socket } from 'node:net';
import type { Readable, Writable } from 'node:stream';
import { ClosedError, type Dispatch, errorCode, makeFoldersAbove, Peer, Refusal } from '@brine/runtime';
import { BrineError, messageOf } from '@brine/value';
import { pack, unpack } from '@brine/value/codec';

const MAX_MESSAGE_BYTES = 128 * 2 ** 20;
const MAX_PATH_BYTES = process.platform === 'linux' ? 107 : 103;

/** Answered at once by any peer that runs, whoever asks and whatever the state of its store. */
const PROBE = 'probe';

/** A Unix socket could not be opened or reached. */
export class LocalSocketError extends BrineError {}

/** The system would cut a longer path short without a word. */
function checked(path: string): string {
  if (Buffer.byteLength(path) <= MAX_PATH_BYTES) return path;
  throw new LocalSocketError(`${path} is too long for a socket. Set sock_dir to a shorter path.`);
}

/** Only this user can connect, from the moment the socket exists. The caller's lock says that an old one is stale. */
export async function listenLocally(path: string, serve: (socket: Socket) => void): Promise<Server> {
  const server = createServer(serve);
  try {
    makeFoldersAbove(checked(path));
    rmSync(path, { force: true });
    const umask = process.umask(0o177);
    server.listen(path);
    process.umask(umask);
    await once(server, 'listening');
    return server;
  } catch (cause) {
    throw new LocalSocketError(`Cannot listen on a socket: ${messageOf(cause)}`, { cause });
  }
}

/** `undefined` if nothing is listening there. */
export async function connectLocally(path: string): Promise<Socket | undefined> {
  const socket = connect(checked(path));
  try {
    await once(socket, 'connect');
    return socket;
  } catch (cause) {
    if (errorCode(cause) === 'ENOENT' || errorCode(cause) === 'ECONNREFUSED') return undefined;
    throw new LocalSocketError(`Cannot connect to a socket: ${messageOf(cause)}`, { cause });
  }
}

/** Messages over a stream, each behind its length. */
export function peerOverStream(
  socket: Readable & Writable,
  dispatch: Dispatch,
  onFault: (error: unknown) => void,
): Peer {
  return peerOverPipes(socket, socket, dispatch, onFault);
}

export function peerOverPipes(
  input: Readable,
  output: Writable,
  dispatch: Dispatch,
  onFault: (error: unknown) => void,
): Peer {
  const peer = new Peer({
    dispatch: (method, params) => (method === PROBE ? undefined : dispatch(method, params)),
    onFault,
    send(envelope) {
      const message = pack(envelope);
      if (message.length > MAX_MESSAGE_BYTES) {
        throw new Refusal('too-large', `A message is over the limit of ${MAX_MESSAGE_BYTES / 2 ** 20} MiB`);
      }
      const length = Buffer.alloc(4);
      length.writeUInt32BE(message.length);
      output.write(Buffer.concat([length, message]));
    },
  });
  let length: number | undefined;
  input.on('readable', () => {
    try {
      for (;;) {
        const part: Buffer | null = input.read(length ?? 4);
        if (part?.length !== (length ?? 4)) return;
        if (length !== undefined) peer.receive(unpack(part));
        length = length === undefined ? part.readUInt32BE() : undefined;
        if (length === 0 || (length ?? 0) > MAX_MESSAGE_BYTES) throw new ClosedError('A message has a false length');
      }
    } catch (error) {
      input.destroy(new ClosedError(messageOf(error)));
    }
  });
  input.on('error', (cause) => peer.close(new ClosedError(`The connection failed: ${cause.message}`, { cause })));
  input.on('close', () => peer.close(new ClosedError('The connection closed')));
  return peer;
}

/** Resolves when the other side has shown that it runs, which a refusal does too. Rejects if the connection ends. */
export async function probe(peer: Peer): Promise<void> {
  await peer.request(PROBE, {}).catch((error) => {
    if (!(error instanceof Refusal)) throw error;
  });
}
