import { EventEmitter } from 'node:events';
import type { MinionConfig } from '@brine/config';
import { type Logger, SecretNames, Secrets, Turns, within } from '@brine/runtime';
import type { Agent, AskDevice, AutomationEntries, AutomationRequest, CompiledPillar, PillarRequest } from '@brine/sdk';
import { type Dict, deepCopy, messageOf } from '@brine/value';
import type { Grains } from './grains.ts';
import type { MasterLink } from './link/link.ts';
import { StateLock } from './state-lock.ts';
import type { Upstream } from './upstream.ts';

/** A state run waits this long for the beacons that pause for it. */
const BEACONS_MS = 2000;

/** What a job needs from the daemon, which for `salt-call` is another process. */
export type JobControl = Pick<Agent, 'runningJobs' | 'signalJob' | 'reportProgress'> & {
  /** The process to kill in order to end the job, where that is this one. */
  pid?: number;
  onRefreshed?(what: Refresh): Promise<unknown>;
};

export interface Refresh {
  grains: boolean;
  pillar: boolean;
}

export interface JobScope {
  jid: string;
  fun: string;
  signal: AbortSignal;
}

/** What a proxy minion stands for, in the place of the machine that it runs on. */
export interface ProxiedDevice {
  collectGrains(): Promise<Dict>;
  /** Told of the pillar after each refresh. */
  configure(pillar: Dict): void;
  /** Resolves when the first attempt to reach the device has ended, and its grains are known. */
  firstContact(): Promise<unknown>;
  serve(job: JobScope): AskDevice;
  /** The device's facts have changed. It waits for the listener. */
  on(event: 'facts', listener: () => Promise<void>): unknown;
}

/** The schedule and the beacons, as a job reaches them. */
export interface AutomationAccess {
  ask(request: AutomationRequest): Promise<AutomationEntries>;
  /** A state run in that process begins or ends. */
  onStateRun(pid: number, running: boolean): Promise<unknown>;
}

/** What whoever starts a job lets it reach. */
export interface JobAccess {
  upstream: Upstream;
  automation: AutomationAccess;
  /** Who asked for the job. */
  user?: string;
}

interface Needs {
  config: MinionConfig;
  log: Logger;
  grains: Pick<Grains, 'current' | 'reload'>;
  links: readonly Pick<MasterLink, 'reportGrains' | 'probe'>[];
  device?: Pick<ProxiedDevice, 'configure' | 'serve'> | undefined;
}

/** What a minion knows between jobs: its grains and, in memory only, its pillar. It emits each refreshed pillar. */
export class Minion extends EventEmitter<{ pillar: [CompiledPillar] }> {
  readonly config: MinionConfig;
  readonly log: Logger;

  readonly #grains: Needs['grains'];
  readonly #links: Needs['links'];
  readonly #device: Needs['device'];
  readonly #stateLock: StateLock;
  readonly #refreshes = new Turns();
  #pillar: CompiledPillar | undefined;
  #secrets = new Secrets();

  constructor({ config, log, grains, links, device }: Needs) {
    super();
    this.config = config;
    this.log = log;
    this.#grains = grains;
    this.#links = links;
    this.#device = device;
    this.#stateLock = new StateLock(config.settings.data_dir);
  }

  get grains(): Dict {
    return this.#grains.current;
  }

  /** A job's own copies of the options and grains, and the secrets to keep out of its log. */
  snapshot(upstream: Upstream): { opts: Dict; grains: Dict; secrets: string[] } {
    return { opts: deepCopy(this.#options(upstream)), grains: deepCopy(this.grains), secrets: this.#secrets.list() };
  }

  /** Those of the last pillar, in a set that may be added to. */
  secrets(): Secrets {
    return new Secrets(this.#secrets.list(), this.#secrets.names);
  }

  #options(upstream: Upstream): Dict {
    const opts = this.config.opts.copy();
    for (const [name, value] of upstream.options()) opts.set(name, value);
    return opts;
  }

  async currentPillar(upstream: Upstream): Promise<CompiledPillar> {
    return this.#pillar ?? this.#refreshes.take('pillar', async () => this.#pillar ?? this.#loadPillar(upstream));
  }

  async refresh(upstream: Upstream, what: Refresh): Promise<void> {
    if (what.grains) await this.#refreshes.take('grains', () => this.#loadGrains());
    if (what.pillar) await this.#refreshes.take('pillar', () => this.#loadPillar(upstream));
  }

  /** Why no new connection to any master can be opened, or `undefined` if one can. */
  probeMaster(timeoutMs: number): Promise<string | undefined> {
    return Promise.any(this.#links.map((link) => link.probe(timeoutMs))).then(
      () => undefined,
      ({ errors }: AggregateError) => errors.map(messageOf).join('\n') || 'It has no master.',
    );
  }

  /** The services of one job, and the call that ends them. */
  serve(
    job: JobScope,
    { upstream, automation, user }: JobAccess,
    { onRefreshed, pid, ...control }: JobControl,
  ): { agent: Agent; finish(): Promise<void> } {
    const ended = new AbortController();
    let lock: ReturnType<StateLock['take']> | undefined;
    const refresh = async (what: Refresh): Promise<void> => {
      upstream.dropPrefetched?.();
      await this.refresh(upstream, what);
      await onRefreshed?.(what);
    };
    const agent: Agent = {
      ...control,
      ...(user !== undefined && { jobUser: async () => user }),
      automation: (request) => automation.ask(request),
      askDevice: this.#deviceFor(job, upstream),
      refreshPillar: () => refresh({ grains: false, pillar: true }),
      currentPillar: () => this.currentPillar(upstream),
      freshPillar: (request) => this.#compilePillar({ pillar: upstream.plannedPillar ?? upstream.pillar }, request),
      refreshGrains: async (withPillar = true) => {
        await refresh({ grains: true, pillar: withPillar });
        return deepCopy(this.grains);
      },
      lockStateRun: async (queue) => {
        if (queue) upstream.dropPrefetched?.();
        const run = { jid: job.jid, fun: job.fun, pid, queue, runningJobs: control.runningJobs };
        lock ??= this.#stateLock.take(run, AbortSignal.any([job.signal, ended.signal])).then(async (held) => {
          await this.#announceStateRun(automation, true);
          return held;
        });
        await lock;
      },
      fireEvent: async (tag, data, secrets) => {
        await upstream.link?.ask('event.fire', { tag, data, secrets, jid: job.jid, nonce: crypto.randomUUID() });
        return upstream.link !== undefined;
      },
      askMaster: upstream.ask,
      probeMaster: this.#links.length > 0 ? (timeoutMs) => this.probeMaster(timeoutMs) : undefined,
      async setEnvironment(changes) {
        for (const [name, value] of changes) {
          if (value === null) delete process.env[name];
          else process.env[name] = value;
        }
      },
    };
    const finish = async (): Promise<void> => {
      if (!lock) return;
      ended.abort();
      // A failure to take the lock has already reached the job.
      await lock.then(
        (held) => this.#announceStateRun(automation, false).then(() => held.release()),
        () => {},
      );
    };
    return { agent, finish };
  }

  async #announceStateRun(automation: AutomationAccess, running: boolean): Promise<void> {
    const told = automation.onStateRun(process.pid, running).catch((error) => {
      this.log.warning(`The beacons do not know of this state run: ${messageOf(error)}`);
    });
    await within(BEACONS_MS, told);
  }

  #deviceFor(job: JobScope, upstream: Upstream): AskDevice | undefined {
    const ask = this.#device?.serve(job);
    // The pillar says what the device is, so a pillar that fails is the reason why it is out of reach.
    return ask && ((name, ...args) => this.currentPillar(upstream).then(() => ask(name, ...args)));
  }

  #compilePillar(upstream: Pick<Upstream, 'pillar'>, request: PillarRequest): Promise<CompiledPillar> {
    const { settings } = this.config;
    const pillarenvFor = (saltenv: string | undefined): string | undefined =>
      (settings.pillarenv_from_saltenv ? saltenv : undefined) ?? settings.pillarenv ?? undefined;
    const usualSaltenv = settings.saltenv ?? undefined;
    const saltenv = request.saltenv ?? usualSaltenv;
    const pillarenv = request.pillarenv ?? pillarenvFor(saltenv);
    const override = request.override?.size ? request.override : undefined;
    const { external } = request;
    const usual = !override && !external && saltenv === usualSaltenv && pillarenv === pillarenvFor(usualSaltenv);
    return upstream.pillar({ saltenv, pillarenv, override, external }, usual);
  }

  /** A failure leaves the last good pillar in place. */
  async #loadPillar(upstream: Upstream): Promise<CompiledPillar> {
    this.#pillar = await this.#compilePillar(upstream, {});
    this.#secrets = new Secrets(this.#pillar.secrets, new SecretNames(this.#options(upstream)));
    this.#secrets.addNamed(this.#pillar.data);
    this.#device?.configure(this.#pillar.data);
    this.emit('pillar', this.#pillar);
    return this.#pillar;
  }

  async #loadGrains(): Promise<void> {
    await this.#grains.reload();
    await Promise.all(this.#links.map((link) => link.reportGrains()));
  }
}
