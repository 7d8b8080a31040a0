import type { Call } from '@brine/protocol';
import { Backoff, pause } from '@brine/runtime';
import { Dict, messageOf, str, traverse, truthy, type Value } from '@brine/value';
import { unpack } from '@brine/value/codec';
import type { PackedResult } from './jobs/upload.ts';
import type { Minion } from './minion.ts';
import type { Upstream } from './upstream.ts';

const FIRST_RETRY_MS = 2000;

/** Runs `mine.update` now and then every `mine_interval`, or sooner after a failure, until the signal aborts. */
export async function keepMineCurrent(
  minion: Pick<Minion, 'config' | 'log' | 'currentPillar'>,
  upstream: Upstream,
  run: (call: Call) => Promise<PackedResult>,
  signal: AbortSignal,
): Promise<void> {
  const { opts, settings } = minion.config;
  if (!settings.mine_enabled) return;
  const intervalMs = settings.mine_interval * 60_000 || Number.POSITIVE_INFINITY;
  const retries = new Backoff(FIRST_RETRY_MS, Math.min(intervalMs, 300_000));
  const declares = (source: Dict, path: string): boolean => truthy(traverse(source, path) ?? null);
  const update = async (): Promise<void> => {
    const { data } = await minion.currentPillar(upstream);
    // Most minions publish nothing, and should not start a worker to find that out.
    if (![opts, data].some((source) => declares(source, 'mine_functions')) && !declares(data, 'master:mine_functions'))
      return;
    const { retcode, bytes } = await run({ fun: 'mine.update', args: [], kwargs: new Dict() });
    if (retcode !== 0) throw new Error(str(unpack(bytes) as Value));
  };

  while (!signal.aborted) {
    let waitMs = intervalMs;
    try {
      await update();
      retries.reset();
    } catch (error) {
      waitMs = retries.next();
      minion.log.error(`The mine was not updated: ${messageOf(error)}`);
    }
    await pause(waitMs, signal);
  }
}
