import { ArgumentError, type Context } from '@brine/sdk';
import type { Value } from '@brine/value';
import { pathOf, textOf } from '@brine/vault';
import { vault } from './session.ts';

function endpointOf(name: string): string {
  if (!pathOf(name)) throw new ArgumentError('A policy needs a name');
  return `sys/policy/${pathOf(name)}`;
}

/** None if there is no such policy. */
export async function fetchPolicy(context: Context, name: string): Promise<string | null> {
  const answer = await vault.get(context).client.find('GET', endpointOf(name));
  return answer === null ? null : (textOf(answer, 'rules') ?? '');
}

export const writePolicy = (context: Context, name: string, policy: string): Promise<Value> =>
  vault.get(context).client.request('POST', endpointOf(name), { payload: { policy } });

export const deletePolicy = (context: Context, name: string): Promise<Value> =>
  vault.get(context).client.request('DELETE', endpointOf(name));
