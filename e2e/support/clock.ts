import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { onTestFinished } from 'vitest';
import { scratchFolder } from './commands.ts';

const PRELOAD = fileURLToPath(new URL('clock-preload.cjs', import.meta.url));

/** A wall clock of their own for the programs started under it. The times of files stay the machine's. */
export class Clock {
  readonly #file: string;
  #offsetMs = 0;

  constructor() {
    const folder = scratchFolder();
    onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
    this.#file = join(folder, 'offset');
    writeFileSync(this.#file, Buffer.alloc(8));
  }

  get env() {
    return { NODE_OPTIONS: `--require ${JSON.stringify(PRELOAD)}`, TEST_CLOCK_FILE: this.#file };
  }

  /** Puts what `start` spawns before its first `await` on this clock: `await clock.run(() => fleet.startMaster())`. */
  run<T>(start: () => T): T {
    const before = process.env;
    process.env = { ...before, ...this.env };
    try {
      return start();
    } finally {
      process.env = before;
    }
  }

  /** Takes effect at once, in every thread. Steps add up, and outlast a restart. */
  step(seconds: number) {
    this.#offsetMs += Math.round(seconds * 1000);
    const offset = Buffer.alloc(8);
    offset.writeDoubleLE(this.#offsetMs);
    writeFileSync(this.#file, offset, { flag: 'r+' });
  }
}
