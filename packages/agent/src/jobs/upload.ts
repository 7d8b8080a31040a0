import { type Applied, CHUNK_BYTES, MAX_RESULT_CHUNKS, type MasterApi, type Remote } from '@brine/protocol';
import { Secrets } from '@brine/runtime';
import { BrineError, messageOf, type Value } from '@brine/value';
import { pack } from '@brine/value/codec';
import { failure, type JobResult } from './execute.ts';

const CHUNKS_IN_FLIGHT = 4;
const MAX_RESULT_BYTES = MAX_RESULT_CHUNKS * CHUNK_BYTES;

class ResultError extends BrineError {}

export const chunkCount = (size: number): number => Math.ceil(size / CHUNK_BYTES);
export const chunkOf = (bytes: Uint8Array, index: number): Uint8Array =>
  bytes.subarray(index * CHUNK_BYTES, (index + 1) * CHUNK_BYTES);

export interface SpooledResult {
  retcode: number;
  outputter?: string | undefined;
  size: number;
  applied?: Applied | undefined;
  secrets?: string[] | undefined;
}

export interface PackedResult extends SpooledResult {
  bytes: Uint8Array;
  /** All that the job came to know of, for its returners. It goes no further. */
  knownSecrets?: string[] | undefined;
}

/** Only a result of one piece is shown in an event. */
function secretsIn(value: Value, size: number, secrets: string[]): string[] {
  return size > CHUNK_BYTES ? [] : new Secrets(secrets).within(value);
}

/** A result that cannot travel becomes an error that says so. */
export function packResult({
  value,
  retcode,
  outputter,
  applied,
  secrets = [],
  secretArguments = [],
}: JobResult): PackedResult {
  try {
    const bytes = pack(value);
    if (bytes.length <= MAX_RESULT_BYTES)
      return {
        bytes,
        retcode,
        outputter,
        applied,
        size: bytes.length,
        secrets: [...secretArguments, ...secretsIn(value, bytes.length, secrets)],
        knownSecrets: secrets,
      };
    throw new ResultError(`it is ${bytes.length} bytes long, and the limit is ${MAX_RESULT_BYTES}`);
  } catch (cause) {
    return packResult(failure(new ResultError(`The function ran, but its result cannot be sent: ${messageOf(cause)}`)));
  }
}

/** Resolves when the master has stored the whole result durably. */
export async function upload(
  master: Remote<MasterApi>,
  jid: string,
  { retcode, outputter, applied, size, secrets }: SpooledResult,
  source: Uint8Array | ((index: number) => Promise<Uint8Array | undefined>),
): Promise<void> {
  const read = async (index: number): Promise<Uint8Array> => {
    const data = source instanceof Uint8Array ? chunkOf(source, index) : await source(index);
    if (!data) throw new ResultError(`Piece ${index} of the result is missing from the spool`);
    return data;
  };
  const last = chunkCount(size) - 1;
  let next = 0;
  const sendChunks = async (): Promise<void> => {
    for (let index = next++; index < last; index = next++) {
      await master.ask('job.chunk', { jid, index, data: await read(index) });
    }
  };
  if (last > 0) await Promise.all(Array.from({ length: CHUNKS_IN_FLIGHT }, sendChunks));
  await master.ask('job.return', { jid, index: last, data: await read(last), retcode, outputter, applied, secrets });
}
