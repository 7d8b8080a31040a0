import { type ChangePlan, commitInParts, type Records, type Row, type Write } from '@brine/cache';
import { type Logger, Refusal } from '@brine/runtime';
import { messageOf } from '@brine/value';
import type { StoreClock } from '../../cluster/clock.ts';

const SWEEP_EVERY_MS = 600_000;

/** The parts of a plan that are kept for each minion, or for each piece of its files. */
type Part = 'index' | 'commits' | 'report' | `content/${number}` | `steps/${string}` | `pillar/${string}`;

export const noSuchPlan = (id: string): Refusal =>
  new Refusal('unknown-plan', `There is no plan '${id}'. It may have expired, or been discarded.`);

/** Saved plans. All of a plan is in the store, encrypted, so any master can serve it. */
export class PlanStore {
  readonly #records: Records;
  readonly #clock: Pick<StoreClock, 'now'>;

  constructor(records: Records, clock: Pick<StoreClock, 'now'>) {
    this.#records = records;
    this.#clock = clock;
  }

  async row(id: string): Promise<Row<ChangePlan>> {
    const row = await this.#records.changePlans.row(id);
    if (!row) throw noSuchPlan(id);
    return row;
  }

  async get(id: string): Promise<ChangePlan> {
    return (await this.row(id)).value;
  }

  hasExpired(plan: ChangePlan): boolean {
    return this.#clock.now() >= plan.expires;
  }

  /** `change` is asked again if another write came first, and throws to leave the plan as it is. */
  async update(id: string, change: (plan: ChangePlan) => ChangePlan): Promise<ChangePlan> {
    const { store, changePlans } = this.#records;
    for (;;) {
      const row = await this.row(id);
      const plan = change(row.value);
      if (await store.commit([changePlans.put(id, plan)], [changePlans.unchanged(id, row)])) return plan;
    }
  }

  async part<T>(id: string, part: Part): Promise<T | undefined> {
    return (await this.#records.planParts.get(`${id}/${part}`)) as T | undefined;
  }

  async putParts(id: string, parts: [Part, unknown][]): Promise<void> {
    const { store, planParts } = this.#records;
    await commitInParts(
      store,
      parts.map(([part, value]) => planParts.put(`${id}/${part}`, value)),
    );
  }

  /** Gives the value that was stored first, by any master. */
  async putOnce<T>(id: string, part: Part, value: T): Promise<T> {
    const { store, planParts } = this.#records;
    const key = `${id}/${part}`;
    if (await store.commit([planParts.put(key, value)], [planParts.unchanged(key)])) return value;
    return (await this.part<T>(id, part)) ?? value;
  }

  /** For a plan with nothing to apply. */
  async dropContent(id: string): Promise<void> {
    const { store, planParts } = this.#records;
    await store.commit(['index', 'content/', 'pillar/'].map((prefix) => planParts.deletePrefix(`${id}/${prefix}`)));
  }

  /** False if the plan has changed since `row` was read, or if its rollout still needs it. */
  async remove(id: string, row: Row<ChangePlan>): Promise<boolean> {
    const { store, changePlans, planParts, openJobs } = this.#records;
    const { applied } = row.value;
    if (applied && (await openJobs.get(applied.jid))) return false;
    const writes: Write[] = [changePlans.delete(id), planParts.deletePrefix(`${id}/`)];
    return store.commit(writes, [changePlans.unchanged(id, row)]);
  }

  async removeExpired(): Promise<void> {
    for await (const row of this.#records.changePlans.rows()) {
      if (this.hasExpired(row.value)) await this.remove(row.key, row);
    }
  }

  startSweeping(log: Logger): void {
    const sweep = (): Promise<void> =>
      this.removeExpired().catch((error) => log.error(`Expired plans were not removed: ${messageOf(error)}`));
    setInterval(sweep, SWEEP_EVERY_MS).unref();
  }
}
