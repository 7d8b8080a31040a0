import { type Applied, CHUNK_BYTES, MAX_RESULT_CHUNKS, type MasterApi, type Remote } from '@brine/protocol';
import { Secrets } from '@brine/runtime';
import type { LongText } from '@brine/sdk';
import { BrineError, messageOf, type Value } from '@brine/value';
import { pack } from '@brine/value/codec';
import { failure, type JobResult } from './execute.ts';
import type { JobJournal } from './journal.ts';
import { bodyOf, type ResultBody, withLongTexts } from './result-body.ts';

const CHUNKS_IN_FLIGHT = 4;
const MAX_RESULT_BYTES = MAX_RESULT_CHUNKS * CHUNK_BYTES;

class ResultError extends BrineError {}

export const chunkCount = (size: number): number => Math.ceil(size / CHUNK_BYTES);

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
  /** `bytes` and `size` are without these. */
  longTexts?: LongText[] | undefined;
}

/** For the master's views of a result. A long one would take long to search, so it is taken to hold all that fit. */
function secretsIn(value: Value, isLong: boolean, secrets: string[]): string[] {
  if (!isLong) return new Secrets(secrets).within(value);
  let room = CHUNK_BYTES;
  return secrets
    .toSorted((a, b) => a.length - b.length)
    .filter(({ length }) => {
      room -= length;
      return room >= 0;
    });
}

const tooLong = (size: number): Error =>
  new ResultError(`it is ${size} bytes long, and the limit is ${MAX_RESULT_BYTES}`);

const unsendable = (cause: unknown): PackedResult =>
  packResult(failure(new ResultError(`The function ran, but its result cannot be sent: ${messageOf(cause)}`)));

/** A result that cannot travel becomes an error that says so. */
export function packResult({
  value,
  retcode,
  outputter,
  applied,
  longTexts,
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
        secrets: [
          ...secretArguments,
          ...secretsIn(value, bytes.length > CHUNK_BYTES || Boolean(longTexts?.length), secrets),
        ],
        knownSecrets: secrets,
        longTexts,
      };
    throw tooLong(bytes.length);
  } catch (cause) {
    return unsendable(cause);
  }
}

/** What the spool keeps of a result, and its whole content. Never rejects. */
export async function completed(
  packed: PackedResult,
  journal: Pick<JobJournal, 'records'>,
): Promise<{ result: SpooledResult; body: ResultBody }> {
  const { bytes, longTexts, knownSecrets, ...result } = packed;
  if (!longTexts?.length) return { result, body: bodyOf(bytes) };
  try {
    const body = await withLongTexts(bytes, longTexts, journal);
    if (body.size > MAX_RESULT_BYTES) throw tooLong(body.size);
    // Trimmed of its white space, a long text may fit into an event after all, and was not searched for secrets.
    const secrets = body.size > CHUNK_BYTES ? result.secrets : knownSecrets;
    return { result: { ...result, size: body.size, secrets }, body };
  } catch (cause) {
    return completed(unsendable(cause), journal);
  }
}

/** Resolves when the master has stored the whole result durably. */
export async function upload(
  master: Remote<MasterApi>,
  jid: string,
  { retcode, outputter, applied, secrets }: SpooledResult,
  source: ResultBody | Uint8Array,
): Promise<void> {
  const body = source instanceof Uint8Array ? bodyOf(source) : source;
  const last = chunkCount(body.size) - 1;
  const inFlight: Promise<unknown>[] = [];
  let index = 0;
  for await (const data of body.chunks()) {
    if (index === last) {
      await Promise.all(inFlight);
      await master.ask('job.return', { jid, index, data, retcode, outputter, applied, secrets });
      return;
    }
    const sent = master.ask('job.chunk', { jid, index: index++, data });
    // A failure is thrown where the piece is waited for.
    sent.catch(() => {});
    if (inFlight.push(sent) === CHUNKS_IN_FLIGHT) await inFlight.shift();
  }
}
