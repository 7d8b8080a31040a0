import { ClosedError, type Logger } from '@brine/runtime';
import { peerOf, saltForm } from '@brine/sdk';
import { messageOf, truthy } from '@brine/value';
import type { MinionLink } from '../../fleet/links.ts';
import type { Presence } from '../../fleet/presence.ts';
import { refuseUndo } from '../../fleet/undo-support.ts';
import type { Publisher } from './publisher.ts';

/** No job has it, so asking about it only shows that a minion answers. */
export const NO_JOB = '0'.repeat(20);
const PROBE_EVERY_MS = 2000;

/** The links to stock minions through this master. Their presence says only which master heard from them last. */
export class StockLinks {
  readonly #publisher: Publisher;
  readonly #presence: Presence;
  readonly #log: Logger;
  readonly #heard = new Map<string, { at: number; leave(): void }>();
  /** Those that have signed in here, and asked for nothing since. */
  readonly #newcomers = new Set<string>();
  /** When each was last asked whether it gets publications, or that it has answered. */
  readonly #probes = new Map<string, number | 'answered'>();

  constructor(publisher: Publisher, presence: Presence, log: Logger) {
    this.#publisher = publisher;
    this.#presence = presence;
    this.#log = log;
  }

  /** `taken` can tell only whether a job is running now, and fails with a ClosedError if the minion stays silent. */
  link(id: string, close = (): void => {}): MinionLink {
    const ask = async (fun: string, jid: string): Promise<boolean> => {
      const answer = await this.#publisher.ask(id, fun, jid);
      if (answer !== undefined) return truthy(answer);
      close();
      throw new ClosedError(`${id} does not answer`);
    };
    const runs = (jid: string): Promise<boolean> => ask('saltutil.find_job', jid);
    return {
      deliver: async ({ jid, calls, user, returning }) => {
        refuseUndo(calls, 'a stock Salt minion');
        await this.#publisher.publish(id, {
          jid,
          user,
          id: peerOf(user),
          ...saltForm(calls),
          ...(returning && { ret: returning.names.join(',') }),
          ...(returning?.config && { ret_config: returning.config }),
          ...(returning?.kwargs && { ret_kwargs: returning.kwargs }),
        });
      },
      taken: async (jids) => (await Promise.all(jids.map(async (jid) => ((await runs(jid)) ? [jid] : [])))).flat(),
      kill: async (jid) => {
        await ask('saltutil.kill_job', jid);
      },
      answers: () =>
        runs(NO_JOB).then(
          () => true,
          () => false,
        ),
      close,
    };
  }

  /**
   * A minion's two sockets connect apart, so one that has been heard here may not get publications yet. This asks it,
   * and is true until it has answered.
   */
  mayMissJobs(id: string): boolean {
    const probe = this.#probes.get(id) ?? Number.NEGATIVE_INFINITY;
    if (probe === 'answered' || !this.#heard.has(id)) return false;
    if (performance.now() - probe < PROBE_EVERY_MS) return true;
    this.#probes.set(id, performance.now());
    void this.#publisher.ask(id, 'saltutil.find_job', NO_JOB).then((answer) => {
      if (answer !== undefined) this.#probes.set(id, 'answered');
    });
    return true;
  }

  /** Signing in takes only the public key, so it takes no minion from another master. */
  signedIn(id: string): void {
    this.#newcomers.add(id);
    this.#note(id, { takeOver: false });
  }

  /** The first request after signing in shows that it was the minion, which is then reached from here. */
  heard(id: string): void {
    this.#note(id, { takeOver: this.#newcomers.delete(id) });
  }

  #note(id: string, { takeOver }: { takeOver: boolean }): void {
    const known = this.#heard.get(id);
    if (known) known.at = Date.now();
    if (known || (!takeOver && this.#presence.whereIs(id))) return;
    const contact = { at: Date.now(), leave: (): void => {} };
    const left = new Promise<number>((resolve) => {
      contact.leave = () => {
        if (this.#heard.get(id) === contact) this.#heard.delete(id);
        resolve(contact.at);
      };
    });
    this.#heard.set(id, contact);
    this.#presence.arrive(id, 'salt', this.link(id, contact.leave), left).catch((error) => {
      this.#log.error(`Cannot record that ${id} is online: ${messageOf(error)}`);
      contact.leave();
    });
  }
}
