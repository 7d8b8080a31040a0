import { Backoff, ClosedError, isRefusal, type Logger, Secrets } from '@brine/runtime';
import { type Dict, messageOf, str } from '@brine/value';
import type { Connections } from '../link/connections.ts';

const MAX_WAITING = 10_000;

export interface BeaconEventNeeds {
  log: Logger;
  signal: AbortSignal;
  connections: Pick<Connections, 'to' | 'waitFor'>;
  /** Without one, events go to the log. */
  hasMaster: boolean;
}

/** Takes beacons' events to a master in order. They wait in memory while none is in reach. */
export class BeaconEvents {
  readonly #needs: BeaconEventNeeds;
  readonly #waiting: { tag: string; data: Dict; secrets: string[]; nonce: string }[] = [];
  #dropped = 0;

  constructor(needs: BeaconEventNeeds) {
    this.#needs = needs;
  }

  add(tag: string, data: Dict, known: Secrets): void {
    const { log, hasMaster } = this.#needs;
    const secrets = known.within([tag, data]);
    if (!hasMaster) {
      log.info(`Beacon event ${known.mask(tag)}: ${str(known.maskValue(data))}`);
      return;
    }
    this.#waiting.push({ tag, data, secrets, nonce: crypto.randomUUID() });
    if (this.#waiting.length === 1) void this.#send();
    if (this.#waiting.length <= MAX_WAITING) return;
    // The first is on its way.
    this.#waiting.splice(1, 1);
    if (this.#dropped++ === 0)
      log.warning(`${MAX_WAITING} beacon events wait for the master, so the oldest are dropped`);
  }

  async #send(): Promise<void> {
    const { connections, signal, log } = this.#needs;
    const backoff = new Backoff(50, 2000);
    for (let event = this.#waiting[0]; event; event = this.#waiting[0]) {
      try {
        const { master } = await connections.waitFor(() => connections.to(undefined), signal);
        await master.ask('event.fire', event);
        backoff.reset();
      } catch (error) {
        if (signal.aborted) return;
        if (error instanceof ClosedError || isRefusal(error, 'busy')) {
          await backoff.wait(signal);
          continue;
        }
        log.error(`The event ${new Secrets(event.secrets).mask(event.tag)} was not sent: ${messageOf(error)}`);
      }
      this.#waiting.shift();
    }
    if (this.#dropped > 0) log.warning(`${this.#dropped} beacon events were dropped`);
    this.#dropped = 0;
  }
}
