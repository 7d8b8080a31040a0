import { connect } from 'node:net';
import { onTestFinished } from 'vitest';

export const MORE = 1;

/** The head of a frame in ZeroMQ's wire protocol. */
export function frameHead(flags: number, length: number) {
  const head = Buffer.alloc(9, flags | 2);
  head.writeBigUInt64BE(BigInt(length), 1);
  return head;
}

export const frame = (flags: number, body: Uint8Array) => Buffer.concat([frameHead(flags, body.length), body]);

/** A connection that has greeted as a ZeroMQ socket does, and then writes whatever bytes a test gives it. */
export function zmtpPeer(port: number, socketType = 'DEALER') {
  const socket = connect({ host: '127.0.0.1', port, noDelay: true });
  onTestFinished(() => void socket.destroy());
  socket.on('error', () => {}).resume();
  socket.write('\xff\0\0\0\0\0\0\0\x01\x7f\x03\0NULL'.padEnd(64, '\0'), 'latin1');
  const type = `${String.fromCharCode(socketType.length)}${socketType}`;
  socket.write(frame(4, Buffer.from(`\x05READY\x0bSocket-Type\0\0\0${type}`)));
  return socket;
}
