import type { Write } from '@brine/cache';
import type { MasterConfig } from '@brine/config';
import { readReactorFiles } from '@brine/execution/reactor-rules';
import type { FileSource } from '@brine/files';
import { describeFault, hashBytes, nextJid, RateLimit, Secrets, Slots, Turns, within } from '@brine/runtime';
import type { Reaction } from '@brine/sdk';
import { carrying } from '@brine/sdk';
import { type Dict, str } from '@brine/value';
import { pack } from '@brine/value/codec';
import { matchesGlob } from '@brine/value/glob';
import type { SameCommit } from '../../cluster/claims.ts';
import type { BusEvent, EventBus } from '../../cluster/events.ts';
import { retryStore } from '../../cluster/retry.ts';
import type { Roster } from '../../fleet/roster.ts';
import type { JobSpecs } from '../../jobs/specs.ts';
import type { JobClient } from '../runs/job-client.ts';
import type { Run } from '../runs/origin.ts';
import { NO_LIMITS } from '../runs/origin.ts';
import type { Runs } from '../runs/runs.ts';
import type { MasterWorkers } from '../runs/workers.ts';
import { type Pending, PendingEvents, type PendingParts } from './pending-events.ts';
import type { ReactorRules } from './rules.ts';

const MAX_WAITING_BYTES = 256 * 2 ** 20;
/** How many reactions may follow from one another before it counts as a loop. */
const MAX_CHAIN = 10;
/** A render that takes longer is waiting for something, so another worker may start beside it. */
const SLOW_RENDER_MS = 1000;
/** How long a master that stops waits for the runners that reactions have started. */
const STOP_MS = 5000;
const REPEATS = { count: 30, ms: 60_000, tracked: 10_000 };

/** A reaction's jobs belong to `Reactor`, and those of a reaction to one of them to `Reactor/2`. */
const userAt = (chain: number): string => (chain === 1 ? 'Reactor' : `Reactor/${chain}`);
const chainOf = (user = ''): number => (user === 'Reactor' ? 1 : Number(/^Reactor\/(\d+)$/.exec(user)?.[1] ?? 0));

/** Strangers can cause `salt/auth` and webhooks, so each kind has one sender's room, apart from the master's own events. */
const senderOf = (tag: string, data: Dict): string =>
  /^salt(\/auth$|\/netapi\/)/.exec(tag)?.[1] ?? str(data.get('id') ?? '');

interface ReactorParts extends PendingParts {
  config: MasterConfig;
  events: Pick<EventBus, 'publish' | 'subscribeHere'>;
  roster: Pick<Roster, 'resolve' | 'secretsOf'>;
  rules: Pick<ReactorRules, 'current' | 'reread' | 'on'>;
  files: FileSource;
  specs: Pick<JobSpecs, 'find'>;
  jobClient: Pick<JobClient, 'submit'>;
  runs: Pick<Runs, 'launch'>;
  workers: Pick<MasterWorkers, 'run'>;
}

interface Load {
  count: number;
  bytes: number;
}

/** Renders the reactor files for each event that is fired on this master, and starts what they ask for. */
export class Reactor {
  readonly #parts: ReactorParts;
  readonly #pending: PendingEvents;
  /** One sender's events are reacted to in order. */
  readonly #turns = new Turns();
  readonly #renders = new Slots(2);
  readonly #total: Load = { count: 0, bytes: 0 };
  readonly #loads = new Map<string, Load>();
  readonly #complaints = new RateLimit(0.1, 1);
  readonly #repeats = new Map<string, number>();
  /** The reactions that are starting, and the runners that they started. */
  readonly #underWay = new Set<Promise<unknown>>();
  #stopping = false;
  #dropped = 0;
  /** The events that `fireOnceStored` has given the reactor already. */
  readonly #taken = new WeakSet<BusEvent>();
  #unsubscribe = (): void => {};

  constructor(parts: ReactorParts) {
    this.#pending = new PendingEvents(parts);
    this.#parts = parts;
  }

  async start(): Promise<void> {
    const { config, rules, log } = this.#parts;
    rules.on('changed', () => this.#listen());
    await rules.reread();
    await this.#pending.takeOver((event) => this.#enqueue(event, this.#occupy(event.tag, event.data)));
    setInterval(() => this.#repeats.clear(), REPEATS.ms).unref();
    if (typeof config.settings.reactor !== 'string') return;
    const reread = (): void => void rules.reread().catch((error) => log.error(describeFault(error)));
    setInterval(reread, config.settings.reactor_refresh_interval * 1000).unref();
  }

  /** Begins no further reaction: those that wait stay in the store, for the next master. */
  async stop(): Promise<void> {
    this.#stopping = true;
    const drain = async (): Promise<void> => {
      while (this.#underWay.size > 0) await Promise.allSettled(this.#underWay);
    };
    await within(STOP_MS, drain());
  }

  wants(tag: string): boolean {
    return this.#parts.rules.current.some(({ pattern }) => matchesGlob(tag, pattern));
  }

  /**
   * Fires an event if `commit` gives true. The writes that it is handed keep the event for the reactor, so no crash
   * comes between what the event tells of and the reactions to it.
   */
  async fireOnceStored(fired: BusEvent, commit: (writes: Write[]) => Promise<boolean>): Promise<void> {
    const free = this.wants(fired.tag) ? this.#admit(fired) : undefined;
    const event = free && this.#pending.hold(fired);
    let isStored = false;
    try {
      isStored = await commit(event ? [this.#pending.write(event)] : []);
    } finally {
      if (event && isStored) this.#enqueue(event, free);
      else if (event) {
        this.#pending.release(event);
        free();
      }
    }
    if (!isStored) return;
    this.#taken.add(fired);
    this.#parts.events.publish(fired);
  }

  #listen(): void {
    const { rules, events } = this.#parts;
    this.#unsubscribe();
    const patterns = rules.current.map(({ pattern }) => pattern);
    if (patterns.length > 0) this.#unsubscribe = events.subscribeHere(patterns, (event) => this.#hear(event));
  }

  #hear(heard: BusEvent): void {
    const { tag, data } = heard;
    const { records, log } = this.#parts;
    if (this.#taken.has(heard)) return;
    // As in Salt, the reactor does not hear of its own runners.
    if (/^salt\/(run|wheel)\//.test(tag) && chainOf(str(data.get('user') ?? '')) > 0) return;
    const free = this.#admit(heard);
    if (!free) return;
    const event = this.#pending.hold(heard);
    const stored = retryStore(log, 'Reactions are', () => records.store.commit([this.#pending.write(event)])).catch(
      (error) =>
        log.error(
          `The reactions to ${heard.masked().tag} could not be stored, and are lost if this master stops: ${describeFault(error)}`,
        ),
    );
    this.#enqueue(event, free, stored);
  }

  /** Takes room in the queue for the event, if there is any. Gives the call that frees it. */
  #admit({ tag, data, masked }: BusEvent): (() => void) | undefined {
    const { config, log } = this.#parts;
    const bytes = pack(data).length;
    const fits = ({ count, bytes: held }: Load, share: number): boolean =>
      count < config.settings.reactor_worker_hwm * share && held + bytes <= MAX_WAITING_BYTES * share;
    if (fits(this.#total, 1) && fits(this.#loads.get(senderOf(tag, data)) ?? { count: 0, bytes: 0 }, 0.5)) {
      return this.#occupy(tag, data, bytes);
    }
    this.#dropped++;
    if (this.#complaints.allows())
      log.error(
        `The reactor's queue is full (reactor_worker_hwm). ${this.#dropped} events were dropped so far, the latest ${masked().tag}.`,
      );
    return undefined;
  }

  #occupy(tag: string, data: Dict, bytes = pack(data).length): () => void {
    const sender = senderOf(tag, data);
    const load = this.#loads.get(sender) ?? { count: 0, bytes: 0 };
    const add = (sign: number): void => {
      for (const held of [this.#total, load]) {
        held.count += sign;
        held.bytes += sign * bytes;
      }
      if (load.count > 0) this.#loads.set(sender, load);
      else this.#loads.delete(sender);
    };
    add(1);
    return () => add(-1);
  }

  #enqueue(event: Pending, free: () => void, stored?: Promise<unknown>): void {
    const complain = (error: unknown): void =>
      new Secrets(event.secrets)
        .logTo(this.#parts.log)
        .error(`There is no reaction to ${event.tag}: ${describeFault(error)}`);
    this.#turns
      .take(senderOf(event.tag, event.data), async () => {
        await stored;
        if (!this.#stopping && this.#pending.isHeld(event)) await this.#react(event);
      })
      .catch(complain)
      .then(() => (this.#stopping ? undefined : this.#pending.finish(event)))
      .catch(complain)
      .finally(free);
  }

  async #react(event: Pending): Promise<void> {
    const { specs, files, roster } = this.#parts;
    const secrets = roster.secretsOf([], event.secrets);
    const log = secrets.logTo(this.#parts.log);
    const { tag, data, firedBy } = event;
    const jid = data.get('jid');
    const job =
      !firedBy && typeof jid === 'string' && /^\d{20}$/.test(jid)
        ? await retryStore(log, 'Reactions are', () => specs.find(jid))
        : undefined;
    const chain = chainOf(firedBy ?? job?.summary.user) + 1;
    const seen = new Map<string, number>();
    for (const name of this.#parts.rules.current.flatMap((rule) =>
      matchesGlob(tag, rule.pattern) ? rule.files : [],
    )) {
      const complain = (error: unknown): [] => {
        log.error(`The reactor file ${name} failed for ${tag}: ${describeFault(error)}`);
        return [];
      };
      for (const file of await readReactorFiles(name, files).catch(complain)) {
        const reactions = await this.#render({ ...file, tag, data }, chain, secrets).catch(complain);
        if (reactions.length === 0) continue;
        if (chain > MAX_CHAIN) {
          log.error(
            `A reactor loop was broken: ${name} would react to ${tag}, which ${MAX_CHAIN} reactions in a row have led to`,
          );
          continue;
        }
        this.#noteRepeat(name, secrets.mask(tag), data);
        for (const reaction of reactions) {
          // An ID may hold the event's data, which no key in the store may show. Two rules may name one file.
          const mark = hashBytes(pack([file.path, reaction.id]));
          const count = (seen.get(mark) ?? 0) + 1;
          seen.set(mark, count);
          await retryStore(log, 'Reactions are', async () => {
            const once = await this.#pending.once(event, `${mark}-${count}`);
            if (once && !this.#stopping)
              await this.#track(this.#begin(reaction, { user: userAt(chain), secrets }, tag, once));
          }).catch(complain);
        }
      }
    }
  }

  async #render(
    react: { path: string; text: string; tag: string; data: Dict },
    chain: number,
    secrets: Secrets,
  ): Promise<Reaction[]> {
    const { signal } = new AbortController();
    const run = { jid: nextJid(), user: userAt(chain), signal, secrets, untrustedInput: true, depth: 0 };
    await this.#renders.take();
    const rendered = this.#parts.workers.run({ kind: 'react', file: react }, run);
    await within(SLOW_RENDER_MS, rendered).finally(() => this.#renders.give());
    return (await rendered).reactions;
  }

  /** A loop that leads through a beacon has no job to be traced by, and looks like any busy source. So it is only named. */
  #noteRepeat(name: string, tag: string, data: Dict): void {
    const key = `${name} has reacted to ${tag} of ${str(data.get('id') ?? 'the master')}`;
    const count = (this.#repeats.get(key) ?? 0) + 1;
    if (count > 1 || this.#repeats.size < REPEATS.tracked) this.#repeats.set(key, count);
    if (count === REPEATS.count) this.#parts.log.warning(`${key} ${count} times within a minute. Is it a loop?`);
  }

  #track(work: Promise<void>): Promise<void> {
    this.#underWay.add(work);
    return work.finally(() => this.#underWay.delete(work));
  }

  async #begin(
    reaction: Reaction,
    { user, secrets }: Pick<Run, 'user' | 'secrets'>,
    tag: string,
    sameCommit: SameCommit,
  ): Promise<void> {
    const { roster, jobClient, runs } = this.#parts;
    const log = secrets.logTo(this.#parts.log);
    const started = (jid: string): void => log.info(`The reaction '${reaction.id}' to ${tag} is job ${jid}`);
    if (reaction.client === 'local') {
      const { matched } = roster.resolve(reaction.job, 'any');
      if (matched.length === 0)
        return log.warning(`No minion matches the target of the reaction '${reaction.id}' to ${tag}`);
      return started(await jobClient.submit(reaction.job, matched, { user, secrets }, sameCommit));
    }
    const { client } = reaction;
    const call = carrying(reaction.call, secrets);
    const origin = { user, limits: NO_LIMITS, untrustedInput: true, sameCommit };
    const { jid, ended } = await (client === 'caller'
      ? runs.launch('runner', { ...call, fun: 'salt.cmd', args: [call.fun, ...call.args] }, origin)
      : runs.launch(client, call, origin));
    started(jid);
    void this.#track(ended);
    // A key that one reaction accepts is there for the next.
    if (client === 'wheel') await ended;
  }
}
