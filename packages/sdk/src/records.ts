import type { Dict, Value } from '@brine/value';

export type OutputStream = 'stdout' | 'stderr';

export interface RecordedState {
  /** The key of its result. */
  tag: string;
  name: string;
  id: string;
  sls?: string | undefined;
}

/**
 * What a job has done so far, from which its result is made if it is cut off. This is a stored format: fields and
 * kinds may be added. `run` tells the state runs of one job apart.
 */
export type JobRecord =
  | { kind: 'planned'; run: number; states: RecordedState[] }
  | { kind: 'started'; run: number; state: RecordedState }
  | { kind: 'finished'; run: number; tag: string; result: Dict }
  /** `state` is the one whose command it is. Without one, the command is the job's own function. */
  | {
      kind: 'output';
      command: number;
      stream: OutputStream;
      data: Uint8Array;
      state?: Pick<RecordedState, 'id' | 'name'> | undefined;
    }
  /** A state's result is about to have its token. */
  | { kind: 'long'; text: LongText }
  /** One of several functions has ended. */
  | { kind: 'returned'; value: Value }
  /** Those that are new since the last such record. */
  | { kind: 'secrets'; secrets: string[] };

/** Output that is too long to hold. The result has `token` in its place, and is sent with the text from the records. */
export interface LongText {
  token: string;
  /** The number of its command, and one of its streams or else both as they came. */
  command: number;
  stream?: OutputStream | undefined;
  /** The position of its first record, and the bytes of output in all of them. */
  from?: number | undefined;
  size: number;
  encoding: string;
  trimEnd: boolean;
  prefix: string;
  /** What came after the records could no longer be written. */
  rest?: Uint8Array | undefined;
}
