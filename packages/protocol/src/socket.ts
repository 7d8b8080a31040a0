import { isIPv6 } from 'node:net';
import { MAX_NOISE_MESSAGE } from '@brine/crypto';
import { BrineError } from '@brine/value';

/** A port could not be opened or a master could not be reached. The message has the address and the cause. */
export class ConnectionError extends BrineError {}

/** ZeroMQ's defaults drop messages silently and hang at exit. The queues are short, to bound what a peer can cost. */
export const SOCKET_OPTIONS = {
  sendTimeout: 0,
  linger: 0,
  maxMessageSize: MAX_NOISE_MESSAGE,
  sendHighWaterMark: 256,
  receiveHighWaterMark: 64,
};

/** An empty frame ends a session. */
export const GOODBYE = new Uint8Array();

export const formatAddress = (host: string, port: number): string => `${isIPv6(host) ? `[${host}]` : host}:${port}`;
