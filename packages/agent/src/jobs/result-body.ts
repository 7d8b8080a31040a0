import { CHUNK_BYTES } from '@brine/protocol';
import type { LongText } from '@brine/sdk';
import { BrineError } from '@brine/value';
import { longTextHead, pack } from '@brine/value/codec';
import type { JobJournal } from './journal.ts';

/** Part of a result is gone from the disk for good. */
export class MissingPieceError extends BrineError {}

/** A packed result, which can be read any number of times without being in memory whole. */
export interface ResultBody {
  size: number;
  /** All but the last are `CHUNK_BYTES` long. */
  chunks(): AsyncIterable<Uint8Array>;
}

type Part = { size: number; read(): AsyncIterable<Uint8Array> | Iterable<Uint8Array> };

const inMemory = (bytes: Uint8Array): Part => ({ size: bytes.length, read: () => [bytes] });

async function* decoded(text: LongText, journal: Pick<JobJournal, 'records'>): AsyncGenerator<string> {
  const decoder = new TextDecoder(text.encoding, { ignoreBOM: true });
  yield text.prefix;
  let left = text.size;
  for await (const record of journal.records(text.from)) {
    if (record.kind !== 'output' || record.command !== text.command) continue;
    if (text.stream && text.stream !== record.stream) continue;
    yield decoder.decode(record.data, { stream: true });
    left -= record.data.length;
    if (left <= 0) break;
  }
  if (left > 0) throw new MissingPieceError("Part of the output is missing from the job's journal");
  yield decoder.decode(text.rest);
}

/** Its length goes before it, so the text is read twice. */
async function partFor(text: LongText, journal: Pick<JobJournal, 'records'>): Promise<Part> {
  let whole = 0;
  let trimmed = 0;
  for await (const piece of decoded(text, journal)) {
    const kept = piece.trimEnd();
    if (kept) trimmed = whole + Buffer.byteLength(kept);
    whole += Buffer.byteLength(piece);
  }
  const size = text.trimEnd ? trimmed : whole;
  const head = longTextHead(size);
  return {
    size: head.length + size,
    async *read() {
      yield head;
      let left = size;
      for await (const piece of decoded(text, journal)) {
        const bytes = Buffer.from(piece).subarray(0, left);
        left -= bytes.length;
        yield bytes;
      }
    },
  };
}

async function* inChunks(parts: Part[]): AsyncGenerator<Uint8Array> {
  let pieces: Uint8Array[] = [];
  let room = CHUNK_BYTES;
  for (const part of parts) {
    for await (let bytes of part.read()) {
      while (bytes.length >= room) {
        yield Buffer.concat([...pieces, bytes.subarray(0, room)]);
        bytes = bytes.subarray(room);
        pieces = [];
        room = CHUNK_BYTES;
      }
      pieces.push(bytes);
      room -= bytes.length;
    }
  }
  if (room < CHUNK_BYTES) yield Buffer.concat(pieces);
}

const joined = (parts: Part[]): ResultBody => ({
  size: parts.reduce((sum, { size }) => sum + size, 0),
  chunks: () => inChunks(parts),
});

export const bodyOf = (bytes: Uint8Array): ResultBody => joined([inMemory(bytes)]);

/** The packed result, with each long text from the journal in the place of its token. */
export async function withLongTexts(
  bytes: Uint8Array,
  texts: readonly LongText[],
  journal: Pick<JobJournal, 'records'>,
): Promise<ResultBody> {
  const packed = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
  const found = texts.map((text) => ({ text, at: packed.indexOf(pack(text.token)) })).filter(({ at }) => at >= 0);
  const parts: Part[] = [];
  let from = 0;
  for (const { text, at } of found.sort((a, b) => a.at - b.at)) {
    parts.push(inMemory(packed.subarray(from, at)), await partFor(text, journal));
    from = at + pack(text.token).length;
  }
  return joined([...parts, inMemory(packed.subarray(from))]);
}
