import type { DeliveryStatus, ResultStatus } from '@brine/cache';
import type { JobDriver } from './driver.ts';
import type { Job } from './specs.ts';

/** The open jobs that this master drives, and what others may ask or tell of them. */
export class DrivenJobs {
  readonly #drivers = new Map<string, JobDriver>();
  /** By minion, the jobs that may still concern it. A minion that connects need not visit the others. */
  readonly #byTarget = new Map<string, Set<JobDriver>>();

  get size(): number {
    return this.#drivers.size;
  }

  add(driver: JobDriver): void {
    this.#drivers.set(driver.jid, driver);
    for (const [id] of driver.job.spec.targets) {
      if (driver.rollout.concerns(id)) this.#byTarget.set(id, (this.#byTarget.get(id) ?? new Set()).add(driver));
    }
  }

  /** A later driver of the same job stays. */
  remove(driver: JobDriver): void {
    if (this.#drivers.get(driver.jid) === driver) this.#drivers.delete(driver.jid);
    for (const [id] of driver.job.spec.targets) this.#unlist(id, driver);
  }

  /** The jobs in which this minion has no final state yet. */
  concerning(id: string): JobDriver[] {
    for (const driver of this.#byTarget.get(id) ?? []) {
      if (!driver.rollout.concerns(id) || this.#drivers.get(driver.jid) !== driver) this.#unlist(id, driver);
    }
    return [...(this.#byTarget.get(id) ?? [])];
  }

  #unlist(id: string, driver: JobDriver): void {
    const drivers = this.#byTarget.get(id);
    if (drivers?.delete(driver) && drivers.size === 0) this.#byTarget.delete(id);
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
    const driver = this.#drivers.get(jid);
    driver?.reported(id, resultStatus);
    if (driver && !driver.rollout.concerns(id)) this.#unlist(id, driver);
  }

  giveUp(jid: string, id: string, status: DeliveryStatus): void {
    this.#drivers.get(jid)?.rollout.giveUp(id, status);
  }

  keyDeleted(id: string): void {
    for (const { rollout } of this.concerning(id)) rollout.keyDeleted(id);
  }
}
