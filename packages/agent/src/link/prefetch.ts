import type { Answer } from '@brine/files';
import {
  type Handlers,
  type JobOrder,
  type MasterApi,
  type MinionApi,
  type Params,
  revisionOf,
  type Session,
} from '@brine/protocol';
import { Refusal } from '@brine/runtime';
import type { CompiledPillar } from '@brine/sdk';

type PillarAsked = Params<MasterApi, 'pillar.compile'>;
type Pillar = CompiledPillar | Refusal;

/** What has changed of a minion's readings, in the tree at this git revision. */
interface Changes {
  changed: Answer[];
  revision: string | undefined;
}

/** What the master has promised to send after a job. Each gives `undefined` where the run must ask after all. */
export interface Prefetched {
  files?: { revision: string; sent: Promise<Changes | undefined> } | undefined;
  pillar?: { asked: PillarAsked; sent: Promise<Pillar | undefined> } | undefined;
}

export type PrefetchHandlers = Pick<Handlers<MinionApi>, 'job.files' | 'job.pillar'>;

export const isSamePillar = (one: PillarAsked, other: PillarAsked): boolean =>
  revisionOf([one.saltenv, one.pillarenv, one.override, one.external]) ===
  revisionOf([other.saltenv, other.pillarenv, other.override, other.external]);

class ExpectedNotices<Notice> {
  readonly #waiting = new Map<string, (notice: Notice | undefined) => void>();

  expect(jid: string): Promise<Notice | undefined> {
    this.settle(jid, undefined);
    return new Promise((resolve) => this.#waiting.set(jid, resolve));
  }

  settle(jid: string, notice: Notice | undefined): void {
    this.#waiting.get(jid)?.(notice);
    this.#waiting.delete(jid);
  }

  abandon(): void {
    for (const jid of this.#waiting.keys()) this.settle(jid, undefined);
  }
}

/** Takes in the notices that follow the state jobs of one session. */
export class PrefetchInbox {
  readonly #files = new ExpectedNotices<Changes>();
  readonly #pillars = new ExpectedNotices<Pillar>();
  #lastPillar: CompiledPillar | undefined;
  #lastRevision: string | undefined;

  constructor(session: Session) {
    void session.closed.then(() => {
      this.#files.abandon();
      this.#pillars.abandon();
    });
  }

  readonly handlers: PrefetchHandlers = {
    'job.files': ({ jid, changed, revision }) => this.#files.settle(jid, changed && { changed, revision }),
    'job.pillar': ({ jid, revision, compiled, refusal }) => {
      if (refusal) return this.#pillars.settle(jid, new Refusal(refusal.code, refusal.message));
      if (compiled) {
        this.#lastPillar = compiled;
        this.#lastRevision = revision;
      }
      this.#pillars.settle(jid, revision === this.#lastRevision ? this.#lastPillar : undefined);
    },
  };

  /** Call as the order arrives, before the next message is read. */
  expect({ jid, ahead: { files, pillar } = {} }: JobOrder): Prefetched {
    return {
      files: files === undefined ? undefined : { revision: files, sent: this.#files.expect(jid) },
      pillar: pillar && { asked: pillar, sent: this.#pillars.expect(jid) },
    };
  }
}
