import { type Context, ExecutionError } from '@brine/sdk';
import { BrineError, type Dict, str, truthy } from '@brine/value';
import type { Command } from '../shared/commands/run.ts';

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
export async function requirePermitted(context: Context, command: Command): Promise<void> {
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
