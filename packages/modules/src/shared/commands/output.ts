import { randomUUID } from 'node:crypto';
import { type Context, defineMemo, type LongText, type OutputStream, type RecordedState } from '@brine/sdk';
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

const commands = defineMemo(() => ({ count: 0 }));

export function recordOutput(
  context: Context,
  settings: Settings & { recording?: Recording | undefined },
): RecordedOutput | undefined {
  const { record } = context.agent;
  const { recording, hide_output, use_vt, success_stdout, success_stderr, raise_err } = settings;
  if (!record || !recording || hide_output) return undefined;
  const { state } = recording;
  const command = commands.get(context).count++;
  const needsText = use_vt || success_stdout || success_stderr || raise_err;
  const longTexts = needsText ? undefined : recording.longTexts;
  const taken: Partial<Record<OutputStream, { from: number; size: number; held: Buffer[] }>> = {};
  return {
    take(data, stream) {
      const position = record({ kind: 'output', command, stream, data, state });
      if (position === undefined || !longTexts) return false;
      taken[stream] ??= { from: position, size: 0, held: [] };
      const own = taken[stream];
      own.size += data.length;
      if (own.size <= HELD_BYTES) own.held.push(data);
      return true;
    },
    finish(stream, rest, form) {
      if (!taken[stream]) return rest;
      const { from, size, held } = taken[stream];
      if (size <= HELD_BYTES) return Buffer.concat([...held, rest]);
      const text = {
        ...form,
        token: `<${size + rest.length} bytes, ${randomUUID()}>`,
        command,
        stream,
        from,
        size,
        rest,
      };
      longTexts?.push(text);
      if (state) record({ kind: 'long', text });
      return text.token;
    },
  };
}
