import { type Context, defineMemo, ExecutionError } from '@brine/sdk';
import { runningState } from '@brine/state';
import { BrineError, type Dict, str, truthy } from '@brine/value';
import type { Command } from './run.ts';

/** As in Salt, the commands of a tree's states, templates and modules are its author's, and are not checked. */
const isFromTree = (context: Context): boolean => context.inTemplate || runningState(context) !== undefined;

const job = defineMemo(() => ({ bringsCode: false }));

/** For a function that takes states or a template as an argument: their commands are the caller's, and are checked. */
export function checkCommandsOfArguments(context: Context): void {
  if (!isFromTree(context)) job.get(context).bringsCode = true;
}

/** A broken pillar must not lock the operator out of the machine on which to look into it. */
async function pillarIfAny(context: Context): Promise<Dict | undefined> {
  try {
    return (await context.agent.currentPillar()).data;
  } catch (error) {
    if (!(error instanceof BrineError)) throw error;
    context.log.warning(`Command lists in the pillar, if it has any, do not apply: ${error.message}`);
    return undefined;
  }
}

/** Applies `cmd_blacklist_glob` and `cmd_whitelist_glob`, from the configuration, the grains or the pillar. */
export async function requirePermitted(
  context: Context,
  command: Command,
  fromTree = isFromTree(context),
): Promise<void> {
  if (fromTree && !job.get(context).bringsCode) return;
  const sources = [context.opts, context.grains, await pillarIfAny(context)];
  const [denied = [], allowed = []] = ['cmd_blacklist_glob', 'cmd_whitelist_glob'].map((option) =>
    [sources.map((source) => source?.get(option)).find(truthy) ?? []].flat().map(str),
  );
  if (denied.length + allowed.length === 0) return;
  const { matchesGlob } = await import('@brine/value/glob');
  const line = [command].flat().join(' ');
  const matches = (pattern: string): boolean => matchesGlob(line, pattern);
  if (denied.some(matches) || (allowed.length > 0 && !allowed.some(matches))) {
    throw new ExecutionError(
      `The shell command "${line}" is not permitted by cmd_blacklist_glob or cmd_whitelist_glob`,
    );
  }
}

/** For another module that runs a user's own command line: what guards `cmd` guards that too. */
export async function requireAsForCmd(context: Context, command: Command): Promise<void> {
  await context.functions.resolve('cmd.run_all', context);
  await requirePermitted(context, command);
}
