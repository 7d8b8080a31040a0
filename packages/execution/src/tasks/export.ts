// The worker's side of an export to a returner of the tree or of Salt's library.

import { type Context, callMember, ExecutionError, type ExecutionModule } from '@brine/sdk';
import { BrineError, Dict, dict, type Value } from '@brine/value';
import type { Catalog } from '../catalog.ts';

/** A slow returner gets the rest in the next task, well before this one is stopped. */
const BATCH_MS = 20_000;

export interface ExportEntry {
  kind: 'job' | 'result' | 'event';
  /** The jid, or an event's tag. */
  name: string;
  data: Dict;
  minions?: string[] | undefined;
}

const findReturner = async (context: Context, name: string): Promise<ExecutionModule | undefined> =>
  (await context.extensions.module('returners', name, context)) ??
  (await context.extensions.library('returners', name, context));

async function saveJob(module: ExecutionModule, { name, data, minions }: ExportEntry, context: Context): Promise<void> {
  const { prep_jid, save_load } = module.functions;
  if (prep_jid) await callMember(module, 'prep_jid', [], context, dict({ passed_jid: name }));
  const keywords = save_load?.params.minions ? dict({ minions }) : new Dict();
  await callMember(module, 'save_load', [name, data], context, keywords);
}

/** Hands over the first entry, with the events that follow if it is one. Gives their number. */
async function sendNext(module: ExecutionModule, entries: ExportEntry[], context: Context): Promise<number> {
  const [first] = entries;
  if (first?.kind === 'job') await saveJob(module, first, context);
  else if (first?.kind === 'result') await callMember(module, 'returner', [first.data], context);
  else {
    const end = entries.findIndex(({ kind }) => kind !== 'event');
    const events = entries.slice(0, end === -1 ? undefined : end).map(({ name, data }) => dict({ tag: name, data }));
    await callMember(module, 'event_return', [events], context);
    return events.length;
  }
  return 1;
}

/** Gives the `count` of entries that the returner took, and its `rejection` of the next. */
export async function exportEntries(
  catalog: Catalog,
  context: Context,
  returner: string,
  entries: ExportEntry[],
): Promise<Value> {
  if (returner === 'rawfile_json' && entries.every(({ kind }) => kind === 'event')) {
    for (const { name: tag, data } of entries) {
      await catalog.sendToReturner(context, { name: returner, result: dict({ tag, data }) });
    }
    return dict({ count: entries.length });
  }
  const module = await findReturner(context, returner);
  if (!module) {
    const advice = await context.extensions.advice('returners', returner);
    throw new ExecutionError(
      `There is no such returner.${advice || " If it is in _returners, run 'salt-run saltutil.sync_returners'."}`,
    );
  }
  const obstacle = module.unavailable?.(context);
  if (obstacle) throw new ExecutionError(obstacle);
  let count = 0;
  try {
    for (const end = performance.now() + BATCH_MS; count < entries.length && performance.now() < end; ) {
      count += await sendNext(module, entries.slice(count), context);
    }
    return dict({ count });
  } catch (error) {
    if (!(error instanceof BrineError)) throw error;
    return dict({ count, rejection: context.secrets.mask(error.message) });
  }
}

export async function pruneExport(context: Context, returner: string): Promise<Value> {
  const module = await findReturner(context, returner);
  if (module?.functions.clean_old_jobs) await callMember(module, 'clean_old_jobs', [], context);
  return null;
}
