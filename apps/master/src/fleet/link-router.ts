import type { Handlers, JobOrder, Params, Result } from '@brine/protocol';
import type { ClusterApi } from '@brine/protocol/cluster';
import { ClosedError, isRefusal, Refusal, Turns, within } from '@brine/runtime';
import { messageOf } from '@brine/value';
import type { Membership } from '../cluster/membership.ts';
import type { ClusterRpc } from '../cluster/rpc.ts';
import type { DeliveryOptions, MinionLink, MinionLinks } from './links.ts';
import type { Presence } from './presence.ts';

/** More minions than this are not all back within the wait after a restart, so a report on them is not held up for it. */
const LARGE_FLEET = 2000;
const LARGE_FLEET_WAIT_MS = 250;

type LinkMethod = Extract<keyof ClusterApi, `link.${string}`>;
type LinkHandlers = Pick<Handlers<ClusterApi>, LinkMethod>;

/** The minion has not refused the job, so this must not become its result. */
function unsent(cause: unknown): never {
  throw new Refusal('unsent', `The minion's master could not read the job: ${messageOf(cause)}`, { cause });
}

/** Takes each request for a minion to the master that it is connected to, which may be this one. */
export class LinkRouter implements MinionLinks {
  /** For the links of this master. */
  readonly handlers: LinkHandlers;

  readonly #presence: Presence;
  readonly #membership: Membership;
  readonly #rpc: ClusterRpc;

  constructor(
    presence: Presence,
    membership: Membership,
    rpc: ClusterRpc,
    orderFor: (jid: string, id: string) => Promise<JobOrder>,
  ) {
    this.#presence = presence;
    this.#membership = membership;
    this.#rpc = rpc;
    // A question about a job must not overtake its delivery.
    const turns = new Turns();
    const open = (name: string): MinionLink => {
      const link = presence.link(name);
      if (!link) throw new ClosedError('The link has closed');
      return link;
    };
    const onLink = <T>(
      { id, jid, link }: Params<ClusterApi, 'link.kill'>,
      act: (link: MinionLink) => Promise<T>,
    ): Promise<T> =>
      turns
        .take(`${jid}/${id}`, async () => act(open(link)))
        .catch((error) => Promise.reject(error instanceof ClosedError ? new Refusal('closed', error.message) : error));
    this.handlers = {
      'link.deliver': ({ held, resumed, ...about }) =>
        onLink(about, async (link) =>
          link.deliver({ ...(await orderFor(about.jid, about.id).catch(unsent)), held, resumed }),
        ),
      'link.taken': (about) => onLink(about, async (link) => (await link.taken([about.jid])).includes(about.jid)),
      'link.kill': (about) => onLink(about, (link) => link.kill(about.jid)),
      'link.answers': async ({ link }) => (await presence.link(link)?.answers()) ?? false,
    };
  }

  isOnline(id: string): boolean {
    return this.isPresent(id);
  }

  isPresent(id: string): boolean {
    return this.#presence.whereIs(id) !== undefined;
  }

  lastSeen(id: string): number | undefined {
    return this.#presence.lastSeen(id);
  }

  settled(ids: readonly string[]): Promise<void> {
    return this.#presence.settled(ids);
  }

  async whoIsUp(ids: readonly string[]): Promise<string[]> {
    await (ids.length > LARGE_FLEET ? within(LARGE_FLEET_WAIT_MS, this.settled(ids)) : this.settled(ids));
    return ids.filter((id) => this.isOnline(id));
  }

  deliver(id: string, jid: string, how?: DeliveryOptions): Promise<void> {
    return this.#ask('link.deliver', id, jid, how);
  }

  taken(id: string, jid: string): Promise<boolean> {
    return this.#ask('link.taken', id, jid);
  }

  kill(id: string, jid: string): Promise<void> {
    return this.#ask('link.kill', id, jid);
  }

  /** Whether a daemon other than this one is alive under the id, at another master. */
  async hasTwin(id: string, instance: string): Promise<boolean> {
    const at = this.#presence.whereIs(id);
    if (!at || at.instance === instance || at.master === this.#membership.id) return false;
    const asked = this.#rpc.to(at.master).ask('link.answers', { id, link: at.link });
    return asked.catch((error) => (error instanceof ClosedError ? false : Promise.reject(error)));
  }

  onChange(listener: (id: string, online: boolean) => void): void {
    this.#presence.on('change', listener);
  }

  async #ask<Method extends Exclude<LinkMethod, 'link.answers'>>(
    method: Method,
    id: string,
    jid: string,
    how?: DeliveryOptions,
  ): Promise<Result<ClusterApi, Method>> {
    const at = this.#presence.whereIs(id);
    if (!at) throw new ClosedError(`${id} is not connected`);
    const about = { id, jid, link: at.link, ...how };
    try {
      return await (at.master === this.#membership.id
        ? this.handlers[method](about)
        : this.#rpc.to(at.master).ask(method, about));
    } catch (error) {
      throw isRefusal(error, 'closed') ? new ClosedError(error.message) : error;
    }
  }
}
