import type { Context } from '@brine/sdk';
import type { Settings } from '../shared/commands/params.ts';
import type { Command } from '../shared/commands/run.ts';

/** The command and its `cwd`, rendered if `template` names an engine. */
export async function rendered<A extends Settings & { cmd: Command }>(context: Context, args: A): Promise<A> {
  const { template: engine, saltenv, cmd, cwd } = args;
  if (!engine) return args;
  const { renderTemplate } = await import('@brine/render');
  const render = (text: string): Promise<string> => renderTemplate(context, { text, engine, saltenv });
  return {
    ...args,
    cmd: typeof cmd === 'string' ? await render(cmd) : await Promise.all(cmd.map(render)),
    cwd: cwd && (await render(cwd)),
  };
}
