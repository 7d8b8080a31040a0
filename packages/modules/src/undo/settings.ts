// What is undone by reading a value before the run and writing it again.
import type { Context, Setting } from '@brine/sdk';
import { dict, type Value } from '@brine/value';

export const keyOf = ({ kind, name }: Setting): string => `${kind} ${name}`;

export async function readSetting(context: Context, setting: Setting): Promise<Value> {
  if (setting.kind === 'value') return context.call(setting.read.fun, setting.read.args);
  if (setting.kind === 'firewall') return (await import('./firewalls.ts')).readFirewall(context, setting.name);
  const { readService } = await import('../service/operations.ts');
  const service = await readService(context, setting.name, setting.sig);
  return dict({ running: service?.activity === 'running', enabled: service?.boot === 'enabled' });
}
