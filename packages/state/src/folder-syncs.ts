import { syncFolder, unlessMissing } from '@brine/runtime';
import { messageOf, truthy } from '@brine/value';
import { isParallel } from './chunks.ts';
import type { Step } from './graph.ts';
import type { Ending } from './result.ts';

/** Well below the second after which a job's journal tells, durably, that a state has ended. */
const MAX_WAIT_MS = 100;

/** Whether `next` is just one more of the same, which neither requires `step` nor can be set off by it. */
export function continuesSeries({ chunk }: Step, next: Step | undefined): boolean {
  if (!next || next.fault || next.needs.length > 0 || isParallel(next.chunk) || truthy(chunk.low.get('fire_event')))
    return false;
  return next.chunk.module === chunk.module && next.chunk.fun === chunk.fun;
}

/** The folders into which a series of states has renamed files. Each is synced once, when the series ends. */
export class FolderSyncs {
  readonly #folders = new Set<string>();
  #since = 0;

  add(folder: string): void {
    if (this.#folders.size === 0) this.#since = performance.now();
    this.#folders.add(folder);
  }

  /** For the end of each state. A sync that fails makes that state fail. */
  async after(ended: Ending, seriesGoesOn: boolean): Promise<Ending> {
    if (this.#folders.size === 0 || (seriesGoesOn && performance.now() - this.#since < MAX_WAIT_MS)) return ended;
    try {
      await this.flush();
      return ended;
    } catch (error) {
      const problem = `The files that this state and those just before it wrote may not be on the disk: ${messageOf(error)}`;
      return { ...ended, result: false, comment: `${ended.comment}\n${problem}` };
    }
  }

  async flush(): Promise<void> {
    const folders = [...this.#folders];
    this.#folders.clear();
    for (const folder of folders) await unlessMissing(syncFolder(folder));
  }
}
