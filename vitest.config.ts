import { availableParallelism } from 'node:os';
import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    // Time-outs only catch a hang. Tests wait for conditions, and speed is the benchmarks' concern.
    testTimeout: 120_000,
    hookTimeout: 120_000,
    expect: { poll: { timeout: 60_000, interval: 25 } },
    maxConcurrency: 2,
    // Tests wait for daemons much of the time, so even two cores run two files.
    maxWorkers: Math.max(2, availableParallelism() - 1),
    // Commands run in the shell that this names, as in Salt, and the recorded cases hold the messages of bash.
    env: { SHELL: '/bin/bash' },
    include: ['{packages,apps}/*/src/**/*.test.ts', 'e2e/**/*.test.ts'],
  },
});
