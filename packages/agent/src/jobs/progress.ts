import { CHUNK_BYTES } from '@brine/protocol';
import type { JobLink } from '../link/job-link.ts';

const EVERY_MS = 200;
const SKIPPED = Buffer.from('\n[more output than can be followed; the result will have all of it]\n');

/** Tells the master what a job is doing, a few times a second at most. Nothing is lost if a notice is. */
export class ProgressReporter {
  readonly #link: JobLink | undefined;
  readonly #jid: string;
  #step: string | undefined;
  #output: Uint8Array[] = [];
  #outputBytes = 0;
  #timer: NodeJS.Timeout | undefined;

  constructor(link: JobLink | undefined, jid: string) {
    this.#link = link;
    this.#jid = jid;
  }

  step(step: string): void {
    this.#step = step.slice(0, 200);
    this.#timer ??= setTimeout(() => this.#flush(), EVERY_MS);
  }

  output(chunk: Uint8Array): void {
    const room = CHUNK_BYTES - SKIPPED.length - this.#outputBytes;
    this.#outputBytes += chunk.length;
    if (room >= 0) this.#output.push(...(chunk.length <= room ? [chunk] : [chunk.subarray(0, room), SKIPPED]));
    this.#timer ??= setTimeout(() => this.#flush(), EVERY_MS);
  }

  end(): void {
    this.#step = undefined;
    this.#flush();
  }

  #flush(): void {
    clearTimeout(this.#timer);
    const output = this.#output.length > 0 ? Buffer.concat(this.#output) : undefined;
    if (output || this.#step)
      this.#link?.reachable?.master.tell('job.progress', { jid: this.#jid, step: this.#step, output });
    this.#timer = undefined;
    this.#step = undefined;
    this.#output = [];
    this.#outputBytes = 0;
  }
}
