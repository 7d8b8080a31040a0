import type { ReturnTask } from '@brine/execution/tasks/returner';
import { type LogSink, Slots } from '@brine/runtime';
import { type PoolOptions, WorkerPool } from '@brine/runtime/workers';
import { ExecutionError } from '@brine/sdk';

const AT_ONCE = 2;
const MAX_WAITING = 1000;
const MAX_WAITING_BYTES = 64 * 2 ** 20;
const TIME_LIMIT_SECONDS = 90;

/** Runs returners apart from jobs and from each other, so that a slow one holds up only itself. */
export class ReturnerPool {
  readonly #pool: WorkerPool<ReturnTask, null>;
  readonly #lanes = new Map<string, { slots: Slots; waiting: number; bytes: number }>();

  constructor(options: Omit<PoolOptions, 'size'>) {
    this.#pool = new WorkerPool({ ...options, size: 4 * AT_ONCE });
  }

  async send(task: ReturnTask, size: number, log: LogSink): Promise<void> {
    const { name } = task.delivery;
    const lane = this.#lanes.get(name) ?? { slots: new Slots(AT_ONCE), waiting: 0, bytes: 0 };
    if (lane.waiting >= MAX_WAITING || lane.bytes >= MAX_WAITING_BYTES) {
      throw new ExecutionError(`${lane.waiting} results are waiting for it already`);
    }
    this.#lanes.set(name, lane);
    lane.waiting++;
    lane.bytes += size;
    const error = new ExecutionError(`It took more than ${TIME_LIMIT_SECONDS} s`);
    try {
      await lane.slots.use(() => this.#pool.run(task, { log }, undefined, { ms: 1000 * TIME_LIMIT_SECONDS, error }));
    } finally {
      lane.bytes -= size;
      if (--lane.waiting === 0) this.#lanes.delete(name);
    }
  }
}
