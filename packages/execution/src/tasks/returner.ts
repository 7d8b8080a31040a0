import { Roots } from '@brine/files';
import type { LogSink } from '@brine/runtime';
import { type CompiledPillar, ExecutionError } from '@brine/sdk';
import { type Dict, messageOf, str } from '@brine/value';
import type { Catalog, Delivery } from '../catalog.ts';
import { createContext } from '../context.ts';
import { detachedAgent } from '../detached-agent.ts';

const TIME_LIMIT_MS = 60_000;

export interface ReturnTask {
  kind: 'returner';
  delivery: Delivery;
  opts: Dict;
  grains: Dict;
  /** With the secrets that the job came to know. */
  pillar: CompiledPillar;
}

/** Its errors hold no secret. */
export async function runReturnTask(
  catalog: Catalog,
  { delivery, opts, grains, pillar }: ReturnTask,
  log: LogSink,
): Promise<void> {
  const context = createContext(catalog, {
    jid: str(delivery.result.get('jid') ?? ''),
    opts,
    grains,
    log,
    files: new Roots(new Map()),
    signal: AbortSignal.timeout(TIME_LIMIT_MS),
    agent: { ...detachedAgent('by a returner'), currentPillar: async () => pillar },
  });
  try {
    await catalog.sendToReturner(context, delivery);
  } catch (error) {
    throw new ExecutionError(context.secrets.mask(messageOf(error)));
  } finally {
    context.extensions.close();
  }
}
