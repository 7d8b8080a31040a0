import { EventEmitter } from 'node:events';
import type { Params, StatusReport, WatcherApi } from '@brine/protocol/admin';

export type Progress = Params<WatcherApi, 'job.progress'>;

export interface JobWatcher {
  reports(reports: StatusReport[]): void;
  progress(progress: Progress): void;
}

/** Whether the target's state may yet change. */
export const isUnfinished = ({ state, inDoubt }: Pick<StatusReport, 'state' | 'inDoubt'>): boolean =>
  inDoubt === true || state === 'queued' || state === 'delivered' || state === 'running';

/**
 * Passes news of a job to whoever is watching it. A report is posted only once the store has it.
 * It emits `interest` when `watched` has changed.
 */
export class JobWatchers extends EventEmitter<{ interest: [] }> {
  readonly #watchers = new Map<string, Set<JobWatcher>>();
  readonly #forwarders = new Map<string, Set<JobWatcher['progress']>>();
  /** For each watched job, the targets that its watchers know of, and whether each has ended. */
  readonly #ended = new Map<string, Map<string, boolean>>();

  /** Gives the call that ends the watch. */
  watch(jid: string, watcher: JobWatcher): () => void {
    const end = addTo(this.#watchers, jid, watcher);
    this.emit('interest');
    return () => {
      end();
      if (!this.isWatched(jid)) this.#ended.delete(jid);
      this.emit('interest');
    };
  }

  /** For another master, which reads the reports from the store. */
  forward(jid: string, send: JobWatcher['progress']): () => void {
    return addTo(this.#forwarders, jid, send);
  }

  watched(): string[] {
    return [...this.#watchers.keys()];
  }

  isWatched(jid: string): boolean {
    return this.#watchers.has(jid);
  }

  isWatchedAnywhere(jid: string): boolean {
    return this.#watchers.has(jid) || this.#forwarders.has(jid);
  }

  /** Notes what a watcher may have read from the store by itself. */
  note(jid: string, reports: StatusReport[]): void {
    if (!this.isWatched(jid)) return;
    const ended = this.#ended.get(jid) ?? new Map<string, boolean>();
    this.#ended.set(jid, ended);
    for (const report of reports) if (!ended.get(report.id)) ended.set(report.id, !isUnfinished(report));
  }

  /** Tells the watchers that nothing more will come from the targets that they wait for. */
  giveUp(jid: string, detail: string): void {
    const open = [...(this.#ended.get(jid) ?? [])].filter(([, hasEnded]) => !hasEnded);
    if (open.length > 0)
      this.post(
        jid,
        open.map(([id]) => ({ id, state: 'lost', detail })),
      );
  }

  post(jid: string, reports: StatusReport[]): void {
    this.note(jid, reports);
    for (const watcher of this.#watchers.get(jid) ?? []) watcher.reports(reports);
  }

  progress(jid: string, progress: Progress): void {
    this.relayed(jid, progress);
    for (const send of this.#forwarders.get(jid) ?? []) send(progress);
  }

  /** Progress that another master heard of. */
  relayed(jid: string, progress: Progress): void {
    for (const watcher of this.#watchers.get(jid) ?? []) watcher.progress(progress);
  }
}

function addTo<T>(groups: Map<string, Set<T>>, key: string, member: T): () => void {
  const group = groups.get(key) ?? new Set();
  groups.set(key, group.add(member));
  return () => {
    if (group.delete(member) && group.size === 0) groups.delete(key);
  };
}
