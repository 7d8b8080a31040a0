import type { Entry } from './entry.ts';
import { earliest, HOUR_MS } from './zone.ts';

/** Timers do not notice a clock that is set or a machine that slept, so an alarm looks at the clock this often. */
const LOOK_MS = 60_000;
/** As for cron: a larger step corrects a clock that was wrong, and the times in between never were. */
const CORRECTION_MS = 3 * HOUR_MS;

/** After a smaller step back, a frequent entry waits for the clock to catch up. */
const REPEATED_MS = 30_000;

const clockLead = (): number => Date.now() - performance.now();

/** Rings whenever one entry is due, with the time at which it nominally was. */
export class Alarm {
  readonly #entry: Entry;
  readonly #ring: (due: number, missed: boolean) => void;
  /** An interval that counts the time that has passed, whatever the clock shows. */
  readonly #elapsing: boolean;
  #regular: number | undefined;
  #extra: number | undefined;
  #delay = 0;
  #lead = clockLead();
  #timer: NodeJS.Timeout | undefined;

  constructor(entry: Entry, aligned: boolean, ring: (due: number, missed: boolean) => void) {
    this.#entry = entry;
    this.#ring = ring;
    this.#elapsing = entry.timing.trigger.kind === 'interval' && !aligned;
    this.#plan(Date.now());
    this.#extra = entry.timing.nextExtra(Date.now());
    this.#sleep();
  }

  /** Without the splay. */
  get due(): number | undefined {
    return earliest([this.#regular, this.#extra]);
  }

  /** Takes over the wait of an alarm whose entry has changed, if it is still for the same interval. */
  carryOn(earlier: Alarm): void {
    const [was, is] = [earlier, this].map((alarm) => alarm.#elapsing && alarm.#entry.timing.trigger.next(0));
    if (!is || was !== is) return;
    this.#regular = earlier.#regular;
    this.#lead = earlier.#lead;
    this.#sleep();
  }

  alsoAt(instant: number | undefined): void {
    this.#extra = earliest([this.#extra, instant]);
    this.#sleep();
  }

  stop(): void {
    clearTimeout(this.#timer);
  }

  #plan(after: number): void {
    const [least, most] = this.#entry.splay;
    this.#regular = this.#entry.timing.trigger.next(after);
    this.#delay = Math.round(1000 * (least + Math.random() * (most - least)));
  }

  #sleep(): void {
    this.stop();
    const at = earliest([this.#regular === undefined ? undefined : this.#regular + this.#delay, this.#extra]);
    if (at === undefined) return;
    const longest = this.#elapsing && this.#extra === undefined ? 24 * HOUR_MS : LOOK_MS;
    this.#timer = setTimeout(() => this.#wake(), Math.max(0, Math.min(at - Date.now(), longest)));
  }

  #followClock(now: number): void {
    const step = Math.round(clockLead() - this.#lead);
    this.#lead = clockLead();
    if (Math.abs(step) < 1000 || this.#regular === undefined) return;
    const { intervalMs, frequent } = this.#entry.timing.trigger;
    if (this.#elapsing) this.#regular += step;
    else if (intervalMs) this.#regular = Math.round((this.#regular + step) / intervalMs) * intervalMs;
    else if (step < (frequent ? -REPEATED_MS : -CORRECTION_MS)) this.#plan(now);
  }

  #wake(): void {
    const now = Date.now();
    const { timing } = this.#entry;
    this.#followClock(now);
    const regular = this.#regular !== undefined && this.#regular + this.#delay <= now ? this.#regular : undefined;
    const extra = this.#extra !== undefined && this.#extra <= now ? this.#extra : undefined;
    const lateMs = now - (extra ?? (regular ?? now) + this.#delay);
    if (regular !== undefined) this.#plan(now);
    if (extra !== undefined) this.#extra = timing.nextExtra(now);
    this.#sleep();
    const due = extra ?? regular;
    if (due !== undefined) this.#ring(due, timing.trigger.kind === 'moments' && lateMs > CORRECTION_MS);
  }
}
