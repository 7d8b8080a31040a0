import { terminalSafe } from '@brine/output';
import type { StatusReport } from '@brine/protocol/admin';

const FIRST_DRAW_MS = 500;
const REDRAW_MS = 200;
const MAX_MINION_LINES = 8;

/** A few lines at the foot of the terminal that say how a job stands, and are wiped before anything else is printed. */
export class StatusLines {
  readonly #total: number;
  readonly #states = new Map<string, StatusReport['state']>();
  readonly #steps = new Map<string, string>();
  readonly #startedAt = performance.now();
  readonly #timer = setInterval(() => this.#draw(), REDRAW_MS);
  #drawn = 0;
  #isHidden = false;

  constructor(total: number) {
    this.#total = total;
  }

  note({ id, state }: StatusReport): void {
    this.#states.set(id, state);
  }

  step(id: string, step: string): void {
    this.#steps.set(id, step);
  }

  wipe(): void {
    if (this.#drawn > 0) process.stderr.write(`\x1b[${this.#drawn}F\x1b[J`);
    this.#drawn = 0;
  }

  async hiddenDuring(print: () => Promise<void>): Promise<void> {
    this.wipe();
    this.#isHidden = true;
    await print();
    this.#isHidden = false;
  }

  end(): void {
    clearInterval(this.#timer);
    this.wipe();
  }

  #draw(): void {
    const elapsed = performance.now() - this.#startedAt;
    if (elapsed < FIRST_DRAW_MS || this.#isHidden) return;
    const having = (...states: string[]): string[] =>
      [...this.#states].flatMap(([id, state]) => (states.includes(state) ? [id] : []));
    const running = having('delivered', 'running');
    const rarer = ['queued', 'lost', 'expired'].flatMap((state) =>
      having(state).length > 0 ? [`${having(state).length} ${state}`] : [],
    );
    const counts = [
      `${having('returned').length}/${this.#total} returned`,
      `${running.length} running`,
      `${having('offline').length} offline`,
      ...rarer,
    ];
    const lines = [
      `${counts.join(', ')} (${Math.floor(elapsed / 1000)} s)`,
      ...running.slice(0, MAX_MINION_LINES).map((id) => `  ${id}: ${this.#steps.get(id) ?? 'running'}`),
    ];
    // A line that wrapped would not be wiped. Wide characters take two columns.
    const width = (process.stderr.columns || 80) - 1;
    const fitted = lines.map((line) =>
      terminalSafe(line)
        .replace(/\s/g, ' ')
        .slice(0, /^[ -~]*$/.test(line) ? width : width / 2),
    );
    this.wipe();
    process.stderr.write(`${fitted.join('\n')}\n`);
    this.#drawn = fitted.length;
  }
}
