import { Backoff, ClosedError, isRefusal, Secrets } from '@brine/runtime';
import { type Dict, messageOf, str } from '@brine/value';
import type { Duties } from './duties.ts';

const MAX_WAITING = 10_000;

/** Takes beacons' events to a master in order. They wait in memory while none is in reach. */
export class BeaconEvents {
  readonly #duties: Duties;
  readonly #waiting: { tag: string; data: Dict; secrets: string[]; nonce: string }[] = [];
  #dropped = 0;

  constructor(duties: Duties) {
    this.#duties = duties;
  }

  add(tag: string, data: Dict, known: Secrets): void {
    const { log, links } = this.#duties.minion;
    const secrets = known.within([tag, data]);
    if (links.length === 0) log.info(`Beacon event ${known.mask(tag)}: ${str(known.maskValue(data))}`);
    else if (this.#waiting.push({ tag, data, secrets, nonce: crypto.randomUUID() }) === 1) void this.#send();
    if (this.#waiting.length <= MAX_WAITING) return;
    // The first is on its way.
    this.#waiting.splice(1, 1);
    if (this.#dropped++ === 0)
      log.warning(`${MAX_WAITING} beacon events wait for the master, so the oldest are dropped`);
  }

  async #send(): Promise<void> {
    const { connections, signal, minion } = this.#duties;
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
        minion.log.error(`The event ${new Secrets(event.secrets).mask(event.tag)} was not sent: ${messageOf(error)}`);
      }
      this.#waiting.shift();
    }
    if (this.#dropped > 0) minion.log.warning(`${this.#dropped} beacon events were dropped`);
    this.#dropped = 0;
  }
}
