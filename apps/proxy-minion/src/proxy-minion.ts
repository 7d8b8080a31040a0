import { EventEmitter } from 'node:events';
import type { JobScope, ProxiedDevice, SharedServices } from '@brine/agent/daemon';
import { Table } from '@brine/cache';
import type { MinionConfig } from '@brine/config';
import { collectDeviceGrains } from '@brine/grains';
import type { Logger } from '@brine/runtime';
import { type AskDevice, param } from '@brine/sdk';
import { Dict, dict, equals, isDict, messageOf, str, type Value } from '@brine/value';
import { Commits } from './commits.ts';
import { Device } from './device.ts';
import type { Facts } from './driver.ts';
import { type DriverPool, ownDriver } from './drivers/own.ts';
import { operations } from './operations.ts';
import { readSettings } from './settings.ts';

const IDS = { ids: param.texts('The proxy minions that this process serves.') };

/** NAPALM's facts, under the names of Salt's grains. Uptime is left out, as it would never be current. */
function grainsFrom({ os_version, serial_number, interface_list, uptime: _, ...same }: Facts): Dict {
  return dict({ ...same, version: os_version, serial: serial_number, interfaces: interface_list });
}

interface Options {
  config: MinionConfig;
  spool: SharedServices['spool'];
  log: Logger;
  driverPool: DriverPool;
  /** Only the process's own id may list others. */
  onIds: ((ids: string[]) => void) | undefined;
}

/** Joins an agent to the device that its pillar describes. */
export class ProxyMinion extends EventEmitter<{ facts: [] }> implements ProxiedDevice {
  readonly #options: Options;
  readonly #device: Device;
  readonly #commits: Commits;
  readonly #remembered: Table<Dict>;
  /** The last that the device gave, kept over a restart so that targets still match a device that is down. */
  #grains = new Dict();
  /** As in Salt, a `proxy` option wins over the pillar. */
  readonly #fromOptions: Value | undefined;
  #proxy: Value | undefined;
  #announcing = false;
  #announced: Promise<unknown> = Promise.resolve();

  private constructor(options: Options) {
    super();
    const { config, spool, log } = options;
    this.#options = options;
    this.#fromOptions = config.opts.get('proxy');
    this.#remembered = new Table(spool.store, 'device grains', spool.sealer);
    this.#device = new Device(
      config.settings.id,
      config.settings.pki_dir,
      log,
      (facts) => {
        this.#announced = this.#learn(facts).catch((error) => log.error(`The device's grains: ${messageOf(error)}`));
      },
      (name) => ownDriver(name, config.opts, options.driverPool),
    );
    this.#commits = new Commits(this.#device, spool, log);
  }

  static async open(options: Options): Promise<ProxyMinion> {
    const minion = new ProxyMinion(options);
    minion.#grains = (await minion.#remembered.get(options.config.settings.id)) ?? new Dict();
    await minion.#commits.resume();
    return minion;
  }

  async collectGrains(): Promise<Dict> {
    // Facts that have just arrived need not be asked for again.
    if (!this.#announcing && this.#device.connected) await this.#remember(await this.#device.facts());
    return collectDeviceGrains(this.#options.config.opts, this.#grains);
  }

  configure(pillar: Dict): void {
    const { config, onIds, log } = this.#options;
    const proxy = this.#fromOptions ?? pillar.get('proxy') ?? null;
    if (!isDict(proxy) || !proxy.get('proxytype')) {
      // As with a pillar that fails, a slip in the top file must not take devices away.
      const problem = `The pillar of ${config.settings.id} has no proxy:proxytype. Add it, and run saltutil.refresh_pillar`;
      if (this.#proxy === undefined) this.#device.disable(problem);
      else log.error(`${problem}. Until then the last one stays in use.`);
      return;
    }
    try {
      const lists = str(proxy.get('proxytype') ?? '') === 'deltaproxy';
      if (lists && !onIds) this.#device.disable('Its proxytype is deltaproxy, and it is itself listed by one');
      else if (!equals(proxy, this.#proxy ?? null)) this.#device.configure(proxy);
      this.#proxy = proxy;
      config.opts.set('proxy', proxy);
      onIds?.(lists ? readSettings(IDS, proxy).ids : []);
    } catch (error) {
      log.error(messageOf(error));
    }
  }

  async firstContact(): Promise<void> {
    await this.#device.attempted();
    await this.#announced;
  }

  serve(job: JobScope): AskDevice {
    const { signal } = job;
    return (name, ...args) =>
      new Promise((resolve, reject) => {
        // A job that is killed ends at once, while the device finishes what it has begun.
        const onAbort = (): void => reject(signal.reason);
        signal.addEventListener('abort', onAbort);
        const operation = operations(this.#device, this.#commits, job)[name] as (...given: unknown[]) => Promise<never>;
        void operation(...args)
          .then(resolve, reject)
          .finally(() => signal.removeEventListener('abort', onAbort));
      });
  }

  close(): void {
    this.#commits.close();
    this.#device.close();
  }

  async #learn(facts: Facts): Promise<void> {
    if (!(await this.#remember(facts))) return;
    this.#announcing = true;
    try {
      await Promise.all(this.listeners('facts').map((listener) => listener()));
    } finally {
      this.#announcing = false;
    }
  }

  /** Whether they were news. */
  async #remember(facts: Facts): Promise<boolean> {
    const grains = grainsFrom(facts);
    if (equals(grains, this.#grains)) return false;
    this.#grains = grains;
    await this.#options.spool.store.commit([this.#remembered.put(this.#options.config.settings.id, grains)]);
    return true;
  }
}
