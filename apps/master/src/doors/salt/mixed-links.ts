import { isSaltKey } from '@brine/crypto';
import type { JobOrder } from '@brine/protocol';
import { ClosedError, pause } from '@brine/runtime';
import type { DeliveryOptions, MinionLinks } from '../../fleet/links.ts';
import type { Roster } from '../../fleet/roster.ts';
import { JobPoller, type PollerParts } from './job-poller.ts';
import { NO_JOB, type StockLinks } from './stock-links.ts';

/** Salt's minion tries a closed `publish_port` again after at most 11 s. What is published before that, it never gets. */
const RETURN_MS = 13_000;

export interface LinksParts {
  /** Reaches Brine's minions, and the stock ones that some master has heard from. */
  router: MinionLinks;
  stockLinks: StockLinks;
  roster: Pick<Roster, 'get'>;
  driven: PollerParts['driven'];
  orderFor(jid: string, id: string): Promise<JobOrder>;
}

/** Both kinds of minion behind one interface. A stock minion counts as online, so it is always sent its jobs. */
export class MixedLinks implements MinionLinks {
  readonly #parts: LinksParts;
  readonly #poller: JobPoller;
  readonly #backBy = performance.now() + RETURN_MS;

  constructor(parts: LinksParts) {
    this.#parts = parts;
    this.#poller = new JobPoller({
      driven: parts.driven,
      runs: (id, jid) => this.#runs(id, jid),
      lastSeen: (id) => this.lastSeen(id),
    });
  }

  isOnline(id: string): boolean {
    return this.#isStock(id) || this.#parts.router.isOnline(id);
  }

  isPresent(id: string): boolean {
    return this.#parts.router.isPresent(id);
  }

  lastSeen(id: string): number | undefined {
    return this.#parts.router.lastSeen(id);
  }

  async settled(ids: readonly string[]): Promise<void> {
    await this.#parts.router.settled(ids);
    const isAway = (id: string): boolean => this.#isUnheard(id) || this.#parts.stockLinks.mayMissJobs(id);
    // Each is looked at in every round, so that one publication asks them all.
    while (performance.now() < this.#backBy && ids.filter(isAway).length > 0) await pause(100);
  }

  async whoIsUp(ids: readonly string[]): Promise<string[]> {
    await this.settled(ids);
    const answers = async (id: string): Promise<boolean> => {
      if (!this.#isStock(id)) return this.isOnline(id);
      return this.#runs(id, NO_JOB).then(
        () => true,
        (error) => (error instanceof ClosedError ? false : Promise.reject(error)),
      );
    };
    const isUp = await Promise.all(ids.map(answers));
    return ids.filter((_, index) => isUp[index]);
  }

  async deliver(id: string, jid: string, how?: DeliveryOptions): Promise<void> {
    const { router, stockLinks, orderFor } = this.#parts;
    if (!this.#isStock(id)) return router.deliver(id, jid, how);
    try {
      if (this.#isUnheard(id)) await stockLinks.link(id).deliver(await orderFor(jid, id));
      else await router.deliver(id, jid);
    } catch (error) {
      if (!(error instanceof ClosedError)) throw error;
    }
    await this.#poller.follow(id, jid);
  }

  /** Never false for a stock minion, which forgets a job that has ended: that would have the job sent again. */
  taken(id: string, jid: string): Promise<boolean> {
    return this.#isStock(id) ? this.#poller.follow(id, jid).then(() => true) : this.#parts.router.taken(id, jid);
  }

  kill(id: string, jid: string): Promise<void> {
    return this.#isUnheard(id) ? this.#parts.stockLinks.link(id).kill(jid) : this.#parts.router.kill(id, jid);
  }

  onChange(listener: (id: string, online: boolean) => void): void {
    this.#parts.router.onChange((id, online) => {
      if (!this.#isStock(id)) listener(id, online);
    });
  }

  #isStock(id: string): boolean {
    return isSaltKey(this.#parts.roster.get(id)?.key);
  }

  /** A stock minion that no master has heard from lately is tried from this one. */
  #isUnheard(id: string): boolean {
    return this.#isStock(id) && !this.isPresent(id);
  }

  async #runs(id: string, jid: string): Promise<boolean> {
    if (!this.#isUnheard(id)) return this.#parts.router.taken(id, jid);
    return (await this.#parts.stockLinks.link(id).taken([jid])).length > 0;
  }
}
