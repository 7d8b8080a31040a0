import type { Answer, Reading } from '@brine/files';
import { changedAnswers, type Trees } from '@brine/files/server';
import { type JobOrder, type MasterApi, type MinionApi, type Params, type Remote, revisionOf } from '@brine/protocol';
import { Refusal, Shared } from '@brine/runtime';
import { type CompiledPillar, isStateRun } from '@brine/sdk';
import { messageOf } from '@brine/value';
import { SharedWork } from './shared-work.ts';

export type PillarAsked = Params<MasterApi, 'pillar.compile'>;

const PILLAR_ARGUMENTS = ['saltenv', 'pillarenv', 'pillar', 'pillar_enc'];

interface Changes {
  changed: Answer[];
  /** The git revision that was checked, and that the run goes on to read. */
  revision: string | undefined;
}

/** What a minion's recent state runs read. Minions that read the same share one. */
class ReadSet {
  readonly revision: string;
  readonly #readings: Reading[];
  readonly #files: Trees;
  readonly #checks = new SharedWork<Changes>();

  constructor(files: Trees, revision: string, readings: Reading[]) {
    this.#files = files;
    this.revision = revision;
    this.#readings = readings;
  }

  changes(): Promise<Changes> {
    return this.#checks.get(this.revision, async () => {
      const revision = await this.#files.revision();
      return { revision, changed: await changedAnswers(await this.#files.at(revision), this.#readings) };
    });
  }
}

/** The read sets that some session still holds. */
export class ReadSets {
  readonly #files: Trees;
  readonly #held = new Shared<ReadSet>();

  constructor(files: Trees) {
    this.#files = files;
  }

  share(readings: Reading[]): ReadSet {
    const revision = revisionOf(readings);
    return this.#held.get(revision, () => new ReadSet(this.#files, revision, readings));
  }
}

/**
 * Sends one session what a state run is about to ask for. The job goes first and is never held back: the files and
 * the pillar follow as notices, each when it is ready.
 */
export class Prefetcher {
  #reads: ReadSet | undefined;
  #lastRun: { jid: string; choice: string } | undefined;
  /** The pillar that a run asked for, with the arguments that led to it. */
  #pillar: { choice: string; asked: PillarAsked } | undefined;
  #sentRevision: string | undefined;
  readonly #compile: (asked: PillarAsked) => Promise<CompiledPillar>;

  constructor(compile: (asked: PillarAsked) => Promise<CompiledPillar>) {
    this.#compile = compile;
  }

  /** The minion tells of these after a run that read something else. */
  noteReads(reads: ReadSet): void {
    this.#reads = reads;
  }

  notePillar(asked: PillarAsked): void {
    if (this.#lastRun && asked.jid === this.#lastRun.jid) this.#pillar = { choice: this.#lastRun.choice, asked };
  }

  async deliver(minion: Remote<MinionApi>, order: JobOrder): Promise<void> {
    if (!isStateRun(order.calls)) return minion.ask('job.run', order);
    const { jid, calls } = order;
    const choice = revisionOf(PILLAR_ARGUMENTS.map((name) => calls[0]?.kwargs.get(name)));
    this.#lastRun = { jid, choice };
    const reads = this.#reads;
    const asked = this.#pillar?.choice === choice ? this.#pillar.asked : undefined;
    const taken = minion.ask('job.run', { ...order, ahead: { files: reads?.revision, pillar: asked } });
    if (reads) void this.#sendFiles(minion, jid, reads);
    if (asked) void this.#sendPillar(minion, jid, asked);
    await taken;
  }

  async #sendFiles(minion: Remote<MinionApi>, jid: string, reads: ReadSet): Promise<void> {
    try {
      minion.tell('job.files', { jid, ...(await reads.changes()) });
    } catch {
      // The run then asks for what it needs, and meets the error if that concerns it.
      minion.tell('job.files', { jid });
    }
  }

  async #sendPillar(minion: Remote<MinionApi>, jid: string, asked: PillarAsked): Promise<void> {
    try {
      const compiled = await this.#compile(asked);
      const revision = revisionOf(compiled);
      minion.tell('job.pillar', { jid, revision, compiled: revision === this.#sentRevision ? undefined : compiled });
      this.#sentRevision = revision;
    } catch (error) {
      const code = error instanceof Refusal ? error.code : 'failed';
      minion.tell('job.pillar', { jid, refusal: { code, message: messageOf(error) } });
    }
  }
}
