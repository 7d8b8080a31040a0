import { setTimeout } from 'node:timers/promises';
import { ArgumentError, bindArguments, type Context, param } from '@brine/sdk';
import { Dict, isDict, str, type Value } from '@brine/value';
import type { Ending } from './result.ts';

const RETRY = {
  attempts: param.int('How often to try, in all.').default(2),
  until: param.flag('The result to wait for.').default(true),
  interval: param.number('Seconds between attempts.').default(30),
  splay: param.number('Up to this many seconds are added to each interval.').default(0),
};

/** As in Salt, a setting of the wrong type gets its default. Gives a warning for each. */
function dropUnreadable(written: Dict): string[] {
  return Object.entries(RETRY).flatMap(([name, declared]) => {
    try {
      bindArguments('retry', { [name]: declared }, [], written);
      return [];
    } catch (error) {
      if (!(error instanceof ArgumentError)) throw error;
      written.delete(name);
      return [`${error.message}. Its default is used.`];
    }
  });
}

/** Repeats `attempt` as a state's `retry` argument asks. A dry run only says that it would. */
export async function withRetries(
  context: Context,
  retry: Value | undefined,
  dry: boolean,
  attempt: () => Promise<Ending>,
): Promise<Ending> {
  if (retry === undefined || retry === null || retry === false) return attempt();
  const written = new Dict([retry].flat().flatMap((item) => (isDict(item) ? [...item] : [])));
  const unreadable = dropUnreadable(written);
  const { args, unknown } = bindArguments('retry', RETRY, [], written);
  const { attempts, until, interval, splay } = args;

  let ended = await attempt();
  const comments: string[] = [];
  for (let made = 1; !dry && ended.result !== until && made < attempts && !context.signal.aborted; made++) {
    const seconds = interval + Math.random() * splay;
    context.log.info(`The state's result is not ${str(until)}. It runs again in ${Math.round(seconds)} seconds`);
    comments.push(
      `Attempt ${made}: Returned a result of "${str(ended.result)}", with the following comment: "${ended.comment}"`,
    );
    await setTimeout(Math.min(seconds * 1000, 2 ** 31 - 1), undefined, { signal: context.signal });
    context.facts.clear();
    ended = await attempt();
  }
  const outlook =
    `  The state would be retried every ${interval} seconds (with a splay of up to ${splay} seconds) ` +
    `a maximum of ${attempts} times or until a result of ${str(until)} is returned`;
  const comment = dry ? ended.comment + outlook : [...comments, ended.comment].join('\n');
  return { ...ended, comment, warnings: [...ended.warnings, ...unreadable, ...unknown] };
}
