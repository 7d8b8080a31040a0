import { randomUUID } from 'node:crypto';
import type { Call } from '@brine/protocol';
import { Secrets } from '@brine/runtime';
import type { JobRecord, LongText, OutputStream, RecordedState } from '@brine/sdk';
import { Dict, dict, type PlainRecord, type Value } from '@brine/value';
import { type JobResult, secretsOf, setResultOf } from './execute.ts';
import type { JobJournal } from './journal.ts';

/** So much of an interrupted state's output is shown, from its end. */
const TAIL_BYTES = 256 * 1024;
const IN_MEMORY_BYTES = 1024 * 1024;
const UNRECORDED = 'What it did last may not have been recorded, as the machine went down or its disk was full.';

/** The end of a stream. */
class Tail {
  #pieces: Uint8Array[] = [];
  #size = 0;

  add(piece: Uint8Array): void {
    this.#pieces.push(piece);
    this.#size += piece.length;
    if (this.#size < 2 * TAIL_BYTES) return;
    this.#pieces = [this.bytes()];
    this.#size = TAIL_BYTES;
  }

  bytes(): Buffer {
    return Buffer.concat(this.#pieces).subarray(-TAIL_BYTES);
  }
}

interface OpenState {
  state: RecordedState;
  number: number;
  output: Record<OutputStream, Tail>;
}

const entryFor = ({ name, id, sls }: RecordedState, number: number, fields: PlainRecord): Dict =>
  dict({ name, changes: {}, result: false, ...fields, __sls__: sls ?? null, __run_num__: number, __id__: id });

const textOf = (bytes: Buffer): string => bytes.toString().trimEnd();

/** What one function of a job had done, from its records. */
class PartialResult {
  readonly #planned: RecordedState[] = [];
  readonly #results = new Dict();
  readonly #open = new Map<string, OpenState>();
  /** A run that a state starts is that state's own business. */
  readonly #runs = new Set<number>();
  readonly #inMemoryBytes: number;
  #output: Uint8Array[] = [];
  #outputBytes = 0;
  #command = 0;

  constructor(inMemoryBytes: number) {
    this.#inMemoryBytes = inMemoryBytes;
  }

  get isStateRun(): boolean {
    return this.#runs.size > 0;
  }

  get isEmpty(): boolean {
    return !this.isStateRun && this.#outputBytes === 0;
  }

  add(record: JobRecord): void {
    if (record.kind === 'output') this.#addOutput(record);
    else if (record.kind === 'planned' && this.#open.size === 0) {
      this.#runs.add(record.run);
      for (const state of record.states) this.#planned.push(state);
    } else if (record.kind === 'started' && this.#runs.has(record.run)) {
      const output = { stdout: new Tail(), stderr: new Tail() };
      this.#open.set(record.state.tag, { state: record.state, number: this.#results.size, output });
      this.#results.set(record.state.tag, null);
    } else if (record.kind === 'finished' && this.#runs.has(record.run)) {
      this.#open.delete(record.tag);
      this.#results.set(record.tag, record.result);
    }
  }

  states(cause: string, isComplete: boolean, doubt: string): Dict {
    const results = this.#results;
    for (const { state, number, output } of this.#open.values()) {
      const stdout = textOf(output.stdout.bytes());
      const stderr = textOf(output.stderr.bytes());
      const changes = stdout || stderr ? { stdout, stderr } : {};
      const comment = `Interrupted, and may have made some of its changes. ${cause}`;
      results.set(state.tag, entryFor(state, number, { comment, changes }));
    }
    const unstarted = this.#planned.filter(({ tag }) => !results.has(tag));
    const fields = isComplete
      ? { comment: `Never started. ${cause}`, __state_ran__: false }
      : { comment: `Not known to have started. ${cause} ${doubt}` };
    for (const state of unstarted) results.set(state.tag, entryFor(state, results.size, fields));
    if (this.#open.size + unstarted.length === 0) {
      const end = { tag: 'no_|-states_|-states_|-None', name: 'The end of the run', id: 'states' };
      results.set(end.tag, entryFor(end, results.size, { comment: cause }));
    }
    return results;
  }

  output(cause: string, isComplete: boolean, longTexts: LongText[]): string {
    if (this.#outputBytes === 0) return `ERROR: ${cause}`;
    const prefix = `ERROR: ${cause} ${isComplete ? '' : `${UNRECORDED} `}Its output until then:\n`;
    if (this.#outputBytes <= this.#inMemoryBytes) return prefix + textOf(Buffer.concat(this.#output));
    const token = randomUUID();
    longTexts.push({
      token,
      prefix,
      command: this.#command,
      size: this.#outputBytes,
      encoding: 'utf-8',
      trimEnd: true,
    });
    return token;
  }

  #addOutput({ state, command, stream, data }: Extract<JobRecord, { kind: 'output' }>): void {
    if (!state) {
      this.#command = command;
      this.#outputBytes += data.length;
      if (this.#outputBytes <= this.#inMemoryBytes) this.#output.push(data);
      else this.#output = [];
      return;
    }
    const owner = [...this.#open.values()].find((open) => open.state.id === state.id && open.state.name === state.name);
    owner?.output[stream].add(data);
  }
}

export interface CutOff {
  calls: readonly Call[];
  /** A whole sentence. */
  cause: string;
  retcode: number;
  /** Long output may stay in the journal. */
  streams: boolean;
  /** Why a state may have run though it has no record. */
  doubt?: string;
}

/** The result of a job that did not reach its end, or `undefined` if it has recorded nothing. */
export async function resultSoFar(
  journal: Pick<JobJournal, 'records'>,
  { calls, cause, retcode, streams, doubt = UNRECORDED }: CutOff,
): Promise<JobResult | undefined> {
  const inMemoryBytes = streams && calls.length === 1 ? IN_MEMORY_BYTES : Number.POSITIVE_INFINITY;
  const secrets: string[] = [];
  const returned: Value[] = [];
  const longTexts: LongText[] = [];
  let partial = new PartialResult(inMemoryBytes);
  const records = journal.records();
  let next = await records.next();
  for (; !next.done; next = await records.next()) {
    const record = next.value;
    if (record.kind === 'secrets') for (const secret of record.secrets) secrets.push(secret);
    else if (record.kind === 'long') longTexts.push(record.text);
    else if (record.kind === 'returned') {
      returned.push(record.value);
      partial = new PartialResult(inMemoryBytes);
    } else partial.add(record);
  }
  if (partial.isEmpty && returned.length === 0) return undefined;

  const known = secretsOf(calls, new Secrets(secrets));
  const { isStateRun } = partial;
  const value = isStateRun ? partial.states(cause, next.value, doubt) : partial.output(cause, next.value, longTexts);
  if (calls.length === 1)
    return { value, retcode, ...known, longTexts, outputter: isStateRun ? 'highstate' : undefined };
  const values = new Dict();
  const unstarted = `ERROR: ${next.value ? 'Never started' : 'Not known to have started'}. ${cause}`;
  returned.push(value);
  for (const [index, call] of calls.entries()) {
    setResultOf(values, call, index, index < returned.length ? (returned[index] as Value) : unstarted);
  }
  return { value: values, retcode, ...known };
}
