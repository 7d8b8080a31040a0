import { dirname, join, resolve } from 'node:path';
import type { MinionConfig } from '@brine/config';
import type { AutomationSection } from '@brine/sdk';
import { str } from '@brine/value';

const NAMES = { schedule: '_schedule.conf', beacons: 'beacons.conf' };

/** Where Salt saves it: beside the included files, and for a proxy minion in a folder of its own. */
export function savedFile({ settings, opts }: MinionConfig, section: AutomationSection): string {
  const folder = resolve(str(opts.get('config_dir') ?? ''), dirname(settings.default_include[0] ?? 'minion.d/*'));
  return join(folder, opts.has('proxyid') ? settings.id : '', NAMES[section]);
}
