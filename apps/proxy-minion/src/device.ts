import { Backoff, type Logger, Secrets, Slots } from '@brine/runtime';
import { param } from '@brine/sdk';
import { type Dict, messageOf, str } from '@brine/value';
import { DeviceError, type Facts, type Session } from './driver.ts';
import { findDriver, type OwnDrivers, withoutNapalm } from './drivers/index.ts';
import { hostParam, readSettings } from './settings.ts';

const RECONNECT_MS = { first: 1000, ceiling: 120_000 };
/** For this long after a failure, jobs are given its cause. Later, a job tries again without waiting for the backoff. */
const FAILS_FAST_MS = 3000;
/** A session that lasted this long was a success, so the next failure starts the delays anew. */
const STABLE_MS = 30_000;

const SETTINGS = {
  timeout: param.number('Seconds that one exchange with the device may take.').default(60),
  os: param.text('The `os` grain.').optional(),
  host: hostParam.optional(),
};

/** A deltaproxy's own id stands for no device. */
const NO_DEVICE: Session = { closed: new Promise(() => {}), close() {}, ping: async () => {}, facts: async () => ({}) };

/** The one session with a device: opened ahead of need, made anew when it breaks, and used by one job at a time. */
export class Device {
  readonly id: string;
  readonly #keyFolder: string;
  readonly #log: Logger;
  readonly #onFacts: (facts: Facts) => void;
  readonly #ownDriver: OwnDrivers | undefined;
  readonly #turn = new Slots(1);
  readonly #backoff = new Backoff(RECONNECT_MS.first, RECONNECT_MS.ceiling);
  #proxy: Dict | undefined;
  #secrets = new Secrets();
  #session: Session | undefined;
  /** Facts that come from the pillar. */
  #declared: Facts = {};
  #attempt: Promise<void> | undefined;
  #retry: NodeJS.Timeout | undefined;
  #trouble = 'Its pillar has not arrived yet';
  #failedAt = Number.NEGATIVE_INFINITY;

  constructor(id: string, keyFolder: string, log: Logger, onFacts: (facts: Facts) => void, ownDriver?: OwnDrivers) {
    this.#ownDriver = ownDriver;
    this.id = id;
    this.#keyFolder = keyFolder;
    this.#log = log;
    this.#onFacts = onFacts;
  }

  get connected(): boolean {
    return this.#session !== undefined;
  }

  get proxytype(): string {
    return str(this.#proxy?.get('proxytype') ?? '');
  }

  /** Connects with new settings, once the work that is under way has ended. */
  configure(proxy: Dict): void {
    this.close();
    this.#proxy = proxy;
    this.#secrets = new Secrets();
    this.#secrets.addNamed(proxy);
    this.#backoff.reset();
    this.#connect();
  }

  disable(why: string): void {
    this.close();
    this.#trouble = why;
    this.#log.error(why);
  }

  close(): void {
    const session = this.#session;
    clearTimeout(this.#retry);
    this.#proxy = undefined;
    this.#session = undefined;
    this.#attempt = undefined;
    this.#trouble = 'It is no longer served';
    if (session) void this.#turn.use(async () => session.close());
  }

  /** Resolves when no attempt to connect is under way. */
  async attempted(): Promise<void> {
    while (this.#attempt) await this.#attempt;
  }

  facts(): Promise<Facts> {
    return this.use(async (session) => ({ ...(await session.facts()), ...this.#declared }));
  }

  /** Work that has begun is carried through even if `signal` aborts, so that it leaves no lock behind. */
  use<T>(work: (session: Session) => Promise<T>, signal?: AbortSignal): Promise<T> {
    return this.#turn.use(async () => {
      if (this.#proxy && this.#session?.isOutdated?.()) this.configure(this.#proxy);
      if (!this.#session && performance.now() - this.#failedAt > FAILS_FAST_MS) this.#connect();
      await this.attempted();
      signal?.throwIfAborted();
      if (!this.#session) throw new DeviceError(`The device ${this.id} is unreachable. ${this.#trouble}`);
      return work(this.#session);
    });
  }

  #connect(): void {
    const proxy = this.#proxy;
    if (!proxy || this.#attempt) return;
    clearTimeout(this.#retry);
    const attempt = this.#open(proxy).then(
      ({ session, facts }) => {
        if (this.#attempt !== attempt) return session.close();
        this.#attempt = undefined;
        this.#adopt(session);
        this.#onFacts(facts);
      },
      (error) => {
        if (this.#attempt !== attempt) return;
        this.#attempt = undefined;
        this.#failedAt = performance.now();
        this.#lose(messageOf(error));
      },
    );
    this.#attempt = attempt;
  }

  async #open(proxy: Dict): Promise<{ session: Session; facts: Facts }> {
    if (this.proxytype === 'deltaproxy') return { session: NO_DEVICE, facts: {} };
    const settings = withoutNapalm(proxy);
    const { timeout, os, host } = readSettings(SETTINGS, settings);
    if (!(timeout > 0 && timeout <= 86_400)) throw new DeviceError('proxy:timeout must be above 0, and at most 86400');
    const driver = await findDriver(str(settings.get('proxytype') ?? ''), this.#ownDriver);
    const session = await driver.connect(settings, { keyFolder: this.#keyFolder, timeoutMs: timeout * 1000 });
    try {
      this.#declared = { ...(os && { os }), ...(host && { host }) };
      return { session, facts: { ...(await session.facts()), ...this.#declared } };
    } catch (error) {
      session.close();
      throw error;
    }
  }

  #adopt(session: Session): void {
    const since = performance.now();
    this.#session = session;
    this.#trouble = '';
    this.#log.info('Connected to the device');
    void session.closed.then((reason) => {
      if (this.#session !== session) return;
      this.#session = undefined;
      if (performance.now() - since > STABLE_MS) this.#backoff.reset();
      this.#lose(reason);
    });
  }

  #lose(reason: string): void {
    const trouble = this.#secrets.mask(reason);
    if (trouble !== this.#trouble) this.#log.warning(`The device is unreachable. ${trouble}`);
    this.#trouble = trouble;
    this.#retry = setTimeout(() => this.#connect(), this.#backoff.next());
  }
}

/** What a driver may leave out, or an error that says it did. */
export function offered<T>(device: Device, feature: T | undefined, what: string): T {
  if (feature === undefined) throw new DeviceError(`The proxytype ${device.proxytype} cannot ${what}`);
  return feature;
}
