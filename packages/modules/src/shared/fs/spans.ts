import { createHash } from 'node:crypto';
import { readSync, writeSync } from 'node:fs';

const PIECE_BYTES = 1024 * 1024;

/** Bytes in memory or in an open file, to be read piece by piece. */
export interface Span {
  size: number;
  /** Gives fewer bytes at the end. */
  read(at: number, length: number): Buffer;
}

export function spanOfBytes(bytes: Uint8Array): Span {
  const buffer = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
  return { size: buffer.length, read: (at, length) => buffer.subarray(at, at + length) };
}

export function spanOfFile(descriptor: number, start: number, size: number): Span {
  return {
    size,
    read(at, length) {
      const buffer = Buffer.allocUnsafe(Math.max(0, Math.min(length, size - at)));
      return buffer.subarray(0, readSync(descriptor, buffer, 0, buffer.length, start + at));
    },
  };
}

export function* piecesOf(span: Span, from = 0, to = span.size): Generator<[at: number, piece: Buffer]> {
  for (let at = from; at < to; at += PIECE_BYTES) yield [at, span.read(at, Math.min(PIECE_BYTES, to - at))];
}

/** Without a position, at the descriptor's own. */
export function writeAll(descriptor: number, bytes: Uint8Array, position?: number): void {
  for (let done = 0; done < bytes.length; ) {
    done += writeSync(descriptor, bytes, done, bytes.length - done, position === undefined ? null : position + done);
  }
}

/** Its SHA-256, in hex. */
export function hashSpan(span: Span): string {
  const hash = createHash('sha256');
  for (const [, piece] of piecesOf(span)) hash.update(piece);
  return hash.digest('hex');
}

export function isSame(one: Span, other: Span): boolean {
  if (one.size !== other.size) return false;
  for (const [at, piece] of piecesOf(one)) if (!piece.equals(other.read(at, piece.length))) return false;
  return true;
}
