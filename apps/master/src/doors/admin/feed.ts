import type { Socket } from 'node:net';
import type { Remote, StatusReport, WatcherApi } from '@brine/protocol/admin';
import type { EventView } from '../../cluster/events.ts';
import type { JobWatcher, Progress } from '../../jobs/watchers.ts';

/** What may wait in the master for a command that reads slowly, such as one piped into a pager. */
const MAX_UNREAD_BYTES = 4 * 2 ** 20;

/** Sends news to one command. A slow one holds nothing up: it misses passing news, and fetches its results itself. */
export class Feed implements JobWatcher {
  readonly #socket: Socket;
  readonly #watcher: Remote<WatcherApi>;
  #reports: StatusReport[] = [];
  #resultBytes = 0;
  #skipped = 0;

  constructor(socket: Socket, watcher: Remote<WatcherApi>) {
    this.#socket = socket;
    this.#watcher = watcher;
  }

  reports(reports: StatusReport[]): void {
    if (this.#reports.length === 0) setImmediate(() => this.#flush());
    for (const report of reports) {
      const fits = this.#socket.writableLength + this.#resultBytes < MAX_UNREAD_BYTES;
      this.#resultBytes += fits ? (report.result?.length ?? 0) : 0;
      this.#reports.push(fits ? report : { ...report, result: undefined });
    }
  }

  progress(progress: Progress): void {
    if (this.#keepsUp()) this.#watcher.tell('job.progress', progress);
  }

  event({ tag, data }: EventView): void {
    if (this.#keepsUp()) this.#watcher.tell('event', { tag, data });
  }

  #keepsUp(): boolean {
    if (this.#socket.writableLength >= MAX_UNREAD_BYTES) {
      if (this.#skipped++ === 0) this.#socket.once('drain', () => this.#reportSkipped());
      return false;
    }
    return true;
  }

  #reportSkipped(): void {
    this.#watcher.tell('skipped', { count: this.#skipped });
    this.#skipped = 0;
  }

  #flush(): void {
    if (this.#reports.length > 0) this.#watcher.tell('job.reports', { reports: this.#reports });
    this.#reports = [];
    this.#resultBytes = 0;
  }
}
