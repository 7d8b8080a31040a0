import { randomUUID } from 'node:crypto';
import type { Context, LongText, OutputStream, RecordedState } from '@brine/sdk';
import type { Settings } from './params.ts';

/** Past this, output that has been recorded is not held in memory as well. */
const HELD_BYTES = 1024 * 1024;

export interface Recording {
  /** The state whose command it is. */
  state?: Pick<RecordedState, 'id' | 'name'> | undefined;
  /** Where to declare output that is too long to hold. Without it, all is held. */
  longTexts?: LongText[] | undefined;
}

/** Call it before anything else: what the function's templates run is no part of the result. */
export function takeRecording({ job }: Context): Recording | undefined {
  const { output } = job;
  job.output = undefined;
  return output;
}

interface RecordedOutput {
  take(chunk: Buffer, stream: OutputStream): boolean;
  /** The whole output, of which `rest` was not taken, or the token that stands for it. */
  finish(stream: OutputStream, rest: Buffer, form: Pick<LongText, 'encoding' | 'trimEnd' | 'prefix'>): Buffer | string;
}

export function recordOutput(
  { agent: { record } }: Context,
  settings: Settings & { recording?: Recording | undefined },
): RecordedOutput | undefined {
  const { recording, hide_output, use_vt, success_stdout, success_stderr, raise_err } = settings;
  if (!record || !recording || hide_output) return undefined;
  const needsText = use_vt || success_stdout || success_stderr || raise_err;
  const longTexts = needsText ? undefined : recording.longTexts;
  const taken = { stdout: { size: 0, held: [] as Buffer[] }, stderr: { size: 0, held: [] as Buffer[] } };
  return {
    take(data, stream) {
      if (!record({ kind: 'output', stream, data, state: recording.state }) || !longTexts) return false;
      const own = taken[stream];
      own.size += data.length;
      if (own.size <= HELD_BYTES) own.held.push(data);
      return true;
    },
    finish(stream, rest, form) {
      const { size, held } = taken[stream];
      if (size === 0) return rest;
      if (size <= HELD_BYTES) return Buffer.concat([...held, rest]);
      const token = `<${size + rest.length} bytes, ${randomUUID()}>`;
      longTexts?.push({ ...form, token, stream, rest });
      return token;
    },
  };
}
