import type { MasterAddress, MinionSettings } from '@brine/config';
import { KeyFolder } from '@brine/crypto';
import {
  type Admission,
  ConnectionError,
  describeOmitted,
  dispatcher,
  enrolmentApi,
  type FittedGrains,
  fitGrains,
  formatAddress,
  type Handlers,
  type JobOrder,
  LARGE_GRAINS,
  type MasterApi,
  type MinionApi,
  masterApi,
  minionApi,
  type Params,
  Remote,
  type Result,
  type Session,
  STRANGER_GRAINS_BYTES,
} from '@brine/protocol';
import { dial } from '@brine/protocol/dial';
import {
  Backoff,
  ClosedError,
  describeFault,
  isRefusal,
  type Logger,
  pause,
  Refusal,
  Slots,
  within,
} from '@brine/runtime';
import { traitsOf } from '@brine/sdk';
import { Dict, messageOf, str } from '@brine/value';
import { pack } from '@brine/value/codec';
import { type Connection, Connections } from './connections.ts';
import { type Prefetched, type PrefetchHandlers, PrefetchInbox } from './prefetch.ts';
import { succession } from './salt-keys.ts';
import { checkMasterKey } from './trust.ts';

/** The ceiling keeps a minion from being away for long after its master is back. */
const RECONNECT_MS = { first: 100, ceiling: 3000 };
/** A session that lasted this long was a success, so the next failure starts the delays anew. */
const STABLE_MS = 5000;
/** How long a job waits for a broken link before it fails. */
const OUTAGE_MS = 60_000;
const FAILBACK_SECONDS = 60;
/** Half of what the master allows. */
const MAX_REQUESTS_IN_FLIGHT = 32;
const QUICK_RESULT_MS = 50;

/** A job that changes nothing may be acknowledged with its result. Of any other, the master hears before it can act. */
function holdForResult(method: string, params: unknown): number {
  const isHarmless = method === 'job.run' && (params as JobOrder).calls.every(({ fun }) => traitsOf(fun).harmless);
  return isHarmless ? QUICK_RESULT_MS : 0;
}

type DaemonHandlers = Omit<Handlers<MinionApi>, 'key.changed' | 'master.gone' | keyof PrefetchHandlers>;

export interface LinkOptions {
  /** Tried in turn. */
  addresses: readonly MasterAddress[];
  settings: MinionSettings;
  log: Logger;
  signal: AbortSignal;
  grains(): Dict;
  /** Shared by all the links of one minion. */
  connections: Connections;
  /** Where the master's key is pinned, if not in `pki_dir`. */
  trusted?: KeyFolder;
}

/** What a daemon does with its link. Such a link waits for a pending key, and takes jobs. */
export interface LinkDaemon {
  handlers(store: string): DaemonHandlers;
  /** From now on, this is the connection that takes its store's jobs. */
  onActive(connection: Connection): Promise<void>;
  isBusy(): boolean;
}

export const WHY_NOT_ACCEPTED: Record<Exclude<Admission['state'], 'accepted'>, (id: string) => string> = {
  pending: (id) => `is pending. Accept it there with: salt-key -a ${id}`,
  rejected: (id) => `was rejected. To start over, run there: salt-key -d ${id}`,
  denied: (id) => `was denied: another key has the id. If this machine was reinstalled, run there: salt-key -d ${id}`,
};

/** A minion's one connection to a master, made anew whenever it breaks. */
export class MasterLink {
  readonly options: LinkOptions;
  connection: Connection | undefined;
  /** What the master's operator set for all state runs. */
  masterOptions = new Dict();
  /** What the master has promised to send after each order. */
  readonly prefetched = new WeakMap<Pick<JobOrder, 'jid'>, Prefetched>();

  readonly #keys: KeyFolder;
  readonly #inFlight = new Slots(MAX_REQUESTS_IN_FLIGHT);
  #requests = 0;
  #store: string | undefined;
  #address: MasterAddress | undefined;
  #trouble = 'not connected yet';

  constructor(options: LinkOptions) {
    this.options = options;
    this.#keys = new KeyFolder(options.settings.pki_dir);
  }

  /** Tries each address once. A key that is not accepted gives a Refusal whose code is the key's state. */
  async connect(daemon?: LinkDaemon): Promise<Connection> {
    const failures: unknown[] = [];
    for (const address of this.options.addresses) {
      try {
        return await this.#connectTo(address, daemon);
      } catch (error) {
        failures.push(error);
      }
    }
    throw failures.find((error) => error instanceof Refusal) ?? new ConnectionError(failures.map(messageOf).join('\n'));
  }

  /** Opens a connection of its own as `salt-call` would, and closes it. */
  async probe(timeoutMs: number, addresses = this.options.addresses): Promise<void> {
    const done = new AbortController();
    const signal = AbortSignal.any([done.signal, this.options.signal]);
    // The addresses are tried together, as one that drops packets would take all of the time.
    const attempts = addresses.map((address) =>
      new MasterLink({ ...this.options, addresses: [address], connections: new Connections(), signal }).connect(),
    );
    try {
      if (!(await within(timeoutMs, Promise.any(attempts)))) throw new ConnectionError('The master did not answer.');
    } catch (error) {
      throw error instanceof AggregateError ? error.errors[0] : error;
    } finally {
      done.abort();
    }
  }

  /** Keeps the link up until the signal aborts. */
  async maintain(daemon?: LinkDaemon): Promise<void> {
    const { log, signal, settings } = this.options;
    const unreachable = new Backoff(RECONNECT_MS.first, RECONNECT_MS.ceiling);
    const notAccepted = new Backoff(1000, Math.max(1, settings.acceptance_wait_time) * 1000);
    if (daemon && settings.master_failback && this.options.addresses.length > 1) void this.#failBack(daemon);
    while (!signal.aborted) {
      let delay = unreachable;
      try {
        const { session } = this.connection ?? (await this.connect(daemon));
        const since = performance.now();
        this.#trouble = `The link to the master closed: ${await session.closed}`;
        if (performance.now() - since > STABLE_MS) unreachable.reset();
        notAccepted.reset();
        if (!signal.aborted) log.warning(this.#trouble);
      } catch (error) {
        this.#trouble = messageOf(error);
        if (isRefusal(error, 'rejected') || isRefusal(error, 'denied')) delay = notAccepted;
        if (!signal.aborted) log.error(describeFault(error));
      }
      await delay.wait(signal);
    }
  }

  /** Leaves another master once the first takes this minion again. Not during a job, whose result belongs to that other. */
  async #failBack(daemon: LinkDaemon): Promise<void> {
    const { addresses, settings, signal } = this.options;
    const seconds = settings.master_failback_interval || settings.master_alive_interval || FAILBACK_SECONDS;
    while (!signal.aborted) {
      await pause(seconds * 1000, signal);
      const { connection } = this;
      if (!connection || this.#address === addresses[0] || daemon.isBusy()) continue;
      const isBack = await this.probe(settings.auth_timeout * 1000, addresses.slice(0, 1)).then(
        () => true,
        () => false,
      );
      if (isBack && !daemon.isBusy()) connection.session.close('the first master is back (master_failback)');
    }
  }

  /** This link's own connection or, while that is down, one to another master of the same store. */
  get reachable(): Connection | undefined {
    return this.connection ?? (this.#store === undefined ? undefined : this.options.connections.to(this.#store));
  }

  /** For requests that are safe to repeat: waits out a short outage or a busy master. */
  async ask<Method extends keyof MasterApi>(
    method: Method,
    params: Params<MasterApi, Method>,
  ): Promise<Result<MasterApi, Method>> {
    const backoff = new Backoff(20, 2000);
    const deadline = performance.now() + OUTAGE_MS;
    for (;;) {
      const { master } = this.reachable ?? (await this.#reconnected(deadline));
      this.options.log.trace(`Request ${++this.#requests} to the master: ${method}`);
      try {
        return await this.#inFlight.use(() => master.ask(method, params));
      } catch (error) {
        if (!(error instanceof ClosedError || isRefusal(error, 'busy')) || performance.now() > deadline) throw error;
        await backoff.wait();
      }
    }
  }

  /** A link that is down sends the grains when it enrols again. */
  async reportGrains(): Promise<void> {
    if (this.connection) await this.ask('grains.report', this.#grainsFor(this.connection.session));
  }

  #grainsNamed(names: string[]): Dict {
    return new Dict([...this.options.grains()].filter(([name]) => names.includes(str(name))));
  }

  #grainsFor({ terms }: Session): FittedGrains {
    const { grains, settings, log } = this.options;
    const limit = terms.capabilities.has(LARGE_GRAINS) ? undefined : STRANGER_GRAINS_BYTES;
    const fitted = fitGrains(grains(), limit);
    if (fitted.omitted) log.error(describeOmitted(settings.id, fitted.omitted, limit));
    return fitted;
  }

  async #reconnected(deadline: number): Promise<Connection> {
    try {
      const signal = AbortSignal.timeout(Math.max(0, Math.ceil(deadline - performance.now())));
      return await this.options.connections.waitFor(() => this.reachable, signal);
    } catch (cause) {
      throw new ConnectionError(`The master has been out of reach for ${OUTAGE_MS / 1000} s. ${this.#trouble}`, {
        cause,
      });
    }
  }

  async #connectTo(address: MasterAddress, daemon: LinkDaemon | undefined): Promise<Connection> {
    const { settings, log, signal, trusted, connections } = this.options;
    const keys = this.#keys;
    const session = await dial({
      ...address,
      signal,
      preferIpv6: settings.ipv6 === true,
      identity: await keys.identity(),
      timeoutMs: settings.auth_timeout * 1000,
      checkMaster: (key, voucher) => checkMasterKey(trusted ?? keys, settings, key, voucher),
      onFault: (error) => log.error(describeFault(error)),
    });
    try {
      const where = formatAddress(address.host, address.port);
      const { store, options } = await this.#enrol(session, where, daemon !== undefined);
      const connection = { session, store, master: new Remote(masterApi, session.peer) };
      if (daemon) session.dispatch = this.#dispatcher(connection, daemon.handlers(store));
      session.answerHoldMs = holdForResult;
      this.masterOptions = options;
      this.connection = connection;
      void session.closed.then(() => {
        if (this.connection === connection) this.connection = undefined;
      });
      this.#store = store;
      this.#address = address;
      connections.add(connection, where);
      if (daemon) connections.takeJobs(connection, () => daemon.onActive(connection));
      log.info(`Connected to the master at ${where}`);
      return connection;
    } catch (error) {
      session.close(messageOf(error));
      throw error;
    }
  }

  #dispatcher(connection: Connection, handlers: DaemonHandlers): Session['dispatch'] {
    const inbox = new PrefetchInbox(connection.session);
    return dispatcher(minionApi, {
      ...handlers,
      ...inbox.handlers,
      'key.changed': () => {},
      'master.gone': () => this.options.connections.prefer(connection),
      'job.run': (order) => {
        this.prefetched.set(order, inbox.expect(order));
        return handlers['job.run'](order);
      },
    });
  }

  async #enrol(session: Session, where: string, isDaemon: boolean): Promise<Extract<Admission, { state: 'accepted' }>> {
    const { settings, log } = this.options;
    const master = new Remote(enrolmentApi, session.peer);
    for (;;) {
      const keyChanged = new Promise<void>((resolve) => {
        session.dispatch = () => resolve();
      });
      const applicant = {
        id: settings.id,
        role: isDaemon ? 'daemon' : 'caller',
        instance: this.options.connections.instance,
        invite: settings.invite,
        autosignGrains: settings.autosign_grains && this.#grainsNamed(settings.autosign_grains),
        // Trying salt-call on a host must not cut off the Salt minion that still runs there.
        succession: isDaemon ? await succession(settings, log) : undefined,
      } as const;
      const report = this.#grainsFor(session);
      const grainsFollow = pack(report.grains).length > STRANGER_GRAINS_BYTES;
      let admission = await master.ask('enrol', {
        ...applicant,
        ...(grainsFollow ? { grains: new Dict(), grainsFollow } : report),
      });
      if (grainsFollow && admission.state === 'accepted')
        admission = await master.ask('enrol', { ...applicant, ...report });
      if (admission.state === 'accepted') return admission;
      const message = `The key of ${settings.id} on the master at ${where} ${WHY_NOT_ACCEPTED[admission.state](settings.id)}`;
      if (admission.state !== 'pending' || !isDaemon) throw new Refusal(admission.state, message);
      log.warning(message);
      await Promise.race([keyChanged, session.closed]);
    }
  }
}
