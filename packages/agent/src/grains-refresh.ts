import { pause } from '@brine/runtime';
import { equals, messageOf } from '@brine/value';
import type { Minion } from './minion.ts';
import type { Upstream } from './upstream.ts';

/** `grains_refresh_every`. The pillar may depend on the grains, so it follows when they have changed. */
export async function keepGrainsCurrent(
  minion: Pick<Minion, 'config' | 'log' | 'grains' | 'refresh'>,
  upstream: () => Upstream,
  signal: AbortSignal,
): Promise<void> {
  const everyMs = minion.config.settings.grains_refresh_every * 60_000;
  let inPillar = minion.grains;
  while (everyMs > 0) {
    await pause(everyMs, signal);
    if (signal.aborted) return;
    try {
      await minion.refresh(upstream(), { grains: true, pillar: false });
      const { grains } = minion;
      if (!equals(grains, inPillar)) await minion.refresh(upstream(), { grains: false, pillar: true });
      inPillar = grains;
    } catch (error) {
      minion.log.error(`The grains were not refreshed: ${messageOf(error)}`);
    }
  }
}
