import type { Context } from '@brine/sdk';
import { readTop, TopFileError } from '@brine/state';
import { BrineError, type Dict, str, truthy } from '@brine/value';

/** The master says in its options whether there is anything to ask for. */
async function externalTops({ options, agent, id, log }: Context): Promise<Dict | null> {
  if (options.file_client !== 'local') return truthy(options.__master_tops) ? agent.askMaster('tops.get', {}) : null;
  const tops = options.master_tops;
  return tops.size > 0
    ? (await import('@brine/render/ext-nodes')).askExtNodes(tops, id, (message) => log.error(message))
    : null;
}

/** What the top files and `master_tops` give this minion. If either fails, half a highstate is not applied. */
export async function readTops(context: Context): ReturnType<typeof readTop> {
  const { selection, whyEmpty } = await readTop(context);
  const external = await externalTops(context).catch((cause) => {
    if (!(cause instanceof BrineError)) throw cause;
    throw new TopFileError(`Unable to read master_tops.\n${cause.message}`, { cause });
  });
  for (const [saltenv, names] of external ?? []) {
    const lists = [selection.get(str(saltenv)) ?? [], [names].flat().map(str)];
    if (context.options.master_tops_first) lists.reverse();
    selection.set(str(saltenv), [...new Set(lists.flat())]);
  }
  return { selection, whyEmpty: external?.size ? undefined : whyEmpty };
}
