import type { Context, ExecutionFunction } from '@brine/sdk';

/** Every function of the tree's own files of one kind, in the order of their names. */
export async function ownMembers(context: Context, kind: 'grains' | 'runners'): Promise<[string, ExecutionFunction][]> {
  const members: [string, ExecutionFunction][] = [];
  for (const name of context.extensions.names(kind)) {
    const { functions = {} } = (await context.extensions.module(kind, name, context)) ?? {};
    for (const [key, member] of Object.entries(functions)) members.push([`${name}.${key}`, member]);
  }
  return members.sort(([a], [b]) => (a < b ? -1 : 1));
}
