import type { DeliveryStatus, ResultStatus } from '@brine/cache';
import type { JobDriver } from './driver.ts';
import type { Job } from './specs.ts';

/** The open jobs that this master drives, and what others may ask or tell of them. */
export class DrivenJobs {
  readonly #drivers = new Map<string, JobDriver>();

  get size(): number {
    return this.#drivers.size;
  }

  add(driver: JobDriver): void {
    this.#drivers.set(driver.jid, driver);
  }

  /** A later driver of the same job stays. */
  remove(driver: JobDriver): void {
    if (this.#drivers.get(driver.jid) === driver) this.#drivers.delete(driver.jid);
  }

  driver(jid: string): JobDriver | undefined {
    return this.#drivers.get(jid);
  }

  drivers(): Iterable<JobDriver> {
    return this.#drivers.values();
  }

  drives(jid: string): boolean {
    return this.#drivers.has(jid);
  }

  jids(): string[] {
    return [...this.#drivers.keys()];
  }

  /** The job was sent to this minion, and it has not reported. */
  isAwaited(jid: string, id: string): boolean {
    return this.#drivers.get(jid)?.rollout.sent(id) !== undefined;
  }

  get(jid: string): Job | undefined {
    return this.#drivers.get(jid)?.job;
  }

  reported(jid: string, id: string, resultStatus: ResultStatus): void {
    this.#drivers.get(jid)?.reported(id, resultStatus);
  }

  giveUp(jid: string, id: string, status: DeliveryStatus): void {
    this.#drivers.get(jid)?.rollout.giveUp(id, status);
  }

  keyDeleted(id: string): void {
    for (const { rollout } of this.#drivers.values()) if (rollout.concerns(id)) rollout.keyDeleted(id);
  }
}
