import { CHUNK_BYTES } from '@brine/protocol';
import type { AdminApi, Params, Remote, Result } from '@brine/protocol/admin';
import { isDict, traverse, type Value } from '@brine/value';
import { CodecError, unpackValue } from '@brine/value/codec';

/** One minion's unreadable result must not hide the others'. */
export function decodeResult(bytes: Uint8Array): Value {
  try {
    return unpackValue(bytes);
  } catch (error) {
    if (error instanceof CodecError) return `ERROR: The minion's result cannot be read. ${error.message}`;
    throw error;
  }
}

export async function fetchResult(
  master: Remote<AdminApi>,
  { jid, id, chunks }: { jid: string; id: string; chunks: number },
): Promise<Value> {
  const bytes = Buffer.allocUnsafe(chunks * CHUNK_BYTES);
  let length = 0;
  for (let index = 0; index < chunks; index++) {
    const chunk = await master.ask('job.read', { jid, id, index });
    bytes.set(chunk, length);
    length += chunk.length;
  }
  // Decoded bytes are views, and a small result must not keep a whole chunk's room.
  return decodeResult(chunks > 1 ? bytes.subarray(0, length) : Buffer.from(bytes.subarray(0, length)));
}

/** Runs a runner, and puts the stored results that its answer refers to in their places. */
export async function askRunner(
  master: Remote<AdminApi>,
  call: Params<AdminApi, 'runner.run'>['call'],
): Promise<Omit<Result<AdminApi, 'runner.run'>, 'stored'>> {
  const { stored, ...answer } = await master.ask('runner.run', { call });
  for (const { path, ...place } of stored) {
    const holder = traverse(answer.value, path.slice(0, -1));
    if (isDict(holder)) holder.set(path.at(-1) ?? null, await fetchResult(master, place));
  }
  return answer;
}
