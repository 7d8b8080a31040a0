import type { AppliedRevision, Call, DeliveryStatus, JobSpec, Records, ResultStatus, Write } from '@brine/cache';
import { type Applied, CHUNK_BYTES } from '@brine/protocol';
import { type Logger, nextJid, ProtocolError, RateLimit, Refusal, type Secrets } from '@brine/runtime';
import { maskCall, maskResult, saltForm } from '@brine/sdk';
import { messageOf, type PlainRecord, type Value } from '@brine/value';
import { CodecError, pack, unpackValue } from '@brine/value/codec';
import { type BusEvent, busEvent, type EventBus } from '../cluster/events.ts';
import type { Roster } from '../fleet/roster.ts';
import { ChunkWriter } from './chunk-writer.ts';
import type { DrivenJobs } from './driven.ts';
import { chunkKey, type History, secretsKey, targetKey, toReport } from './history.ts';
import type { Jobs } from './jobs.ts';
import type { Outbox } from './outbox.ts';
import type { JobSpecs } from './specs.ts';
import type { JobWatchers, Progress } from './watchers.ts';

const ANNOUNCEMENTS = { perSecond: 20, burst: 200 };
const MAX_EXPORTED_BYTES = 16 * 2 ** 20;
const NOT_ARRIVED: DeliveryStatus = {
  state: 'lost',
  detail: 'The job began on the minion, and its result has not arrived',
};

interface LastChunk {
  index: number;
  data: Uint8Array;
  retcode: number;
  outputter?: string | undefined;
  applied?: Applied | undefined;
  secrets?: string[] | undefined;
}

interface ReturnsParts {
  records: Records;
  events: Pick<EventBus, 'isHeard'>;
  roster: Pick<Roster, 'secretsOf' | 'traitsOn'>;
  specs: Pick<JobSpecs, 'find' | 'stillStored' | 'forget'>;
  driven: Pick<DrivenJobs, 'get' | 'drives' | 'isAwaited' | 'reported'>;
  jobs: Pick<Jobs, 'abandonTarget'>;
  history: Pick<History, 'closeJob'>;
  watchers: Pick<JobWatchers, 'isWatchedAnywhere' | 'post' | 'progress'>;
  outbox: Pick<Outbox, 'keepsJobs' | 'keepJob' | 'keepResult'>;
  log: Logger;
  describeApplied(applied: Applied): Promise<AppliedRevision>;
  /** Fires the event if `commit` gives true. The writes that `commit` is handed keep it for whatever reacts to it. */
  fireOnceStored(event: BusEvent, commit: (writes: Write[]) => Promise<boolean>): Promise<void>;
}

/** Takes in what minions report. When a call resolves, the store has it durably. */
export class Returns {
  readonly #parts: ReturnsParts;
  readonly #chunks: ChunkWriter;
  readonly #rates = new Map<string, RateLimit>();

  constructor(parts: ReturnsParts) {
    this.#parts = parts;
    this.#chunks = new ChunkWriter(parts.records, (jid, id, detail) => {
      parts.log.error(`Job ${jid} on ${id}: ${detail}`);
      // Nothing waits for it. The result outranks this status when it comes.
      parts.jobs
        .abandonTarget(jid, id, detail)
        .catch((error) => parts.log.error(`Job ${jid} still waits for ${id}: ${messageOf(error)}`));
    });
  }

  /** Reserves a jid for a job that began on the minion: a schedule's, or `salt-call`'s. */
  async announce(id: string, calls: Call[], user: string): Promise<string> {
    const { records, history, roster, outbox } = this.#parts;
    const rate = this.#rates.get(id) ?? new RateLimit(ANNOUNCEMENTS.perSecond, ANNOUNCEMENTS.burst);
    this.#rates.set(id, rate);
    if (!rate.allows())
      throw new Refusal('busy', `A minion may report ${ANNOUNCEMENTS.perSecond} jobs of its own a second`);
    const secrets = roster.secretsOf([id]);
    const masked = calls.map((call) => maskCall(call, secrets, roster.traitsOn([id])));
    for (;;) {
      const jid = nextJid();
      // The id in front keeps a minion from passing its job off as an operator's.
      const summary = { at: Date.now(), user: `${id}:${user}`, calls: masked, target: id, targetType: 'glob' };
      const writes = [
        records.jobs.put(jid, summary),
        ...outbox.keepJob(jid, summary, [id]),
        records.specs.put(jid, { calls, targets: [[id, NOT_ARRIVED]], graceSeconds: 0 }),
        history.closeJob(jid, 2 * pack(calls).length, 1),
      ];
      if (await records.store.commit(writes, [records.jobs.unchanged(jid)])) return jid;
    }
  }

  async chunk(jid: string, id: string, index: number, data: Uint8Array): Promise<void> {
    const { records } = this.#parts;
    if (data.length !== CHUNK_BYTES) throw new ProtocolError('Only the last piece of a result may be short');
    if (!(await this.#expects(jid, id))) return;
    await this.#chunks.admit(jid, id, index, data, (chunk) => records.store.commit([chunk]));
  }

  async finish(
    jid: string,
    id: string,
    { index, data, retcode, outputter, applied, secrets: reported = [] }: LastChunk,
  ): Promise<void> {
    const { events, records, roster, outbox, fireOnceStored } = this.#parts;
    const spec = await this.#expects(jid, id);
    if (!spec) return;
    const resultStatus: ResultStatus = {
      state: 'returned',
      at: Date.now(),
      retcode,
      outputter,
      revision: applied && (await this.#parts.describeApplied(applied)),
      chunks: index + 1,
      size: index * CHUNK_BYTES + data.length,
    };
    const whole = index === 0 ? data : undefined;
    const kept = reported.length > 0 ? [records.results.put(secretsKey(jid, id), pack(reported))] : [];
    const settle = (writes: Write[]): Promise<boolean> =>
      this.#chunks.admit(jid, id, index, data, (chunk) =>
        this.#settle(jid, id, resultStatus, [chunk, ...kept, ...writes], whole),
      );
    const tag = `salt/job/${jid}/ret/${id}`;
    if (!events.isHeard(tag) && !outbox.keepsJobs) {
      await settle([]);
      return;
    }
    const { calls } = spec;
    const { fun, arg } = saltForm(calls);
    const eventOf = (value: Value): BusEvent => {
      const fields = (secrets: Secrets): PlainRecord => {
        const declared = roster.traitsOn([id]);
        const masked = calls.map((call) => maskCall(call, secrets, declared));
        if (calls.some((call) => declared(call.fun).returnsSecret)) secrets.add(value);
        return { fun_args: saltForm(masked).arg, return: maskResult(calls, value, secrets, declared) };
      };
      const success = retcode === 0;
      const load = { cmd: '_return', id, jid, fun, fun_args: arg, retcode, success, out: outputter, return: value };
      return busEvent(tag, load, { secrets: () => roster.secretsOf([id], reported), fields });
    };
    const event = eventOf(forEvent(whole));
    const exported: Write[] = [];
    if (outbox.keepsJobs) {
      const inFull = whole ? event : eventOf(forEvent(await this.#forExport(jid, id, index, data)));
      exported.push(...outbox.keepResult(jid, inFull.masked().data));
    }
    await fireOnceStored(event, (writes) => settle([...writes, ...exported]));
  }

  async lost(jid: string, id: string, detail: string): Promise<void> {
    if (await this.#expects(jid, id)) await this.#settle(jid, id, { state: 'lost', at: Date.now(), detail }, []);
  }

  async progress(jid: string, progress: Progress): Promise<void> {
    const { watchers, driven, specs } = this.#parts;
    if (!watchers.isWatchedAnywhere(jid)) return;
    const isTarget = driven.drives(jid)
      ? driven.isAwaited(jid, progress.id)
      : (await specs.find(jid))?.targets.has(progress.id);
    if (isTarget) watchers.progress(jid, progress);
  }

  refused(jid: string, id: string, reason: string): Promise<void> {
    return this.finish(jid, id, { index: 0, data: pack(`ERROR: The job did not run. ${reason}`), retcode: 1 });
  }

  /** A result of several chunks, put together. `undefined` if it is too large for that. */
  async #forExport(jid: string, id: string, index: number, last: Uint8Array): Promise<Uint8Array | undefined> {
    const { records, log } = this.#parts;
    if (index * CHUNK_BYTES + last.length > MAX_EXPORTED_BYTES) {
      log.warning(`The result of job ${jid} on ${id} is over 16 MiB, and is exported as VALUE_TRIMMED`);
      return undefined;
    }
    const chunks = await Promise.all(
      Array.from({ length: index }, (_, at) => records.results.get(chunkKey(jid, id, at))),
    );
    return chunks.every((chunk) => chunk !== undefined) ? Buffer.concat([...chunks, last]) : undefined;
  }

  /** The job's spec, or `undefined` if the minion's result status is stored already. Refuses a job that was not sent to it. */
  async #expects(jid: string, id: string): Promise<JobSpec | undefined> {
    const { records, driven, specs } = this.#parts;
    if (driven.isAwaited(jid, id)) return driven.get(jid)?.spec;
    const key = targetKey(jid, id);
    const [resultStatus, later, job] = await Promise.all([
      records.resultStatuses.get(key),
      records.deliveryStatuses.get(key),
      specs.find(jid),
    ]);
    if (resultStatus) return undefined;
    const status = later ?? job?.targets.get(id);
    if (job && status && (status.inDoubt || ['delivered', 'running', 'lost'].includes(status.state))) return job.spec;
    throw new Refusal('unknown-job', `The master has no job ${jid} that was sent to ${id}`);
  }

  /** False if the result status was stored before. */
  async #settle(
    jid: string,
    id: string,
    resultStatus: ResultStatus,
    writes: Write[],
    result?: Uint8Array,
  ): Promise<boolean> {
    const { records, driven, specs, history, watchers } = this.#parts;
    const key = targetKey(jid, id);
    const late = resultStatus.state === 'returned' && !(driven.drives(jid) || (await records.openJobs.get(jid)));
    const entered = late ? [history.closeJob(jid, resultStatus.size, 0)] : [];
    // A server may have been emptied or restored a moment ago. The minion must then keep its result, for a new jid.
    const hasJob = records.store.shared ? [await specs.stillStored(jid)] : [];
    const isNew = await records.store.commit(
      [...writes, ...entered, records.resultStatuses.put(key, resultStatus)],
      [records.resultStatuses.unchanged(key), ...hasJob],
    );
    // An earlier try may have been stored without this master hearing so.
    const stored = isNew ? resultStatus : await records.resultStatuses.get(key);
    if (!stored) {
      specs.forget(jid);
      return this.#settle(jid, id, resultStatus, writes, result);
    }
    watchers.post(jid, [{ ...toReport(id, stored), result: isNew ? result : undefined }]);
    driven.reported(jid, id, stored);
    return isNew;
  }
}

/** A result of several chunks is not put together for listeners. */
function forEvent(whole: Uint8Array | undefined): Value {
  try {
    return whole ? unpackValue(whole) : 'VALUE_TRIMMED';
  } catch (error) {
    if (error instanceof CodecError) return error.message;
    throw error;
  }
}
