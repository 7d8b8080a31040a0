import { type IdRequest, resolveId } from './identity.ts';
import { type Config, type ConfigRequest, draftConfig, type Settings, sharedOptions } from './load.ts';
import { type MasterAddress, parseMaster } from './master-address.ts';
import { EXECUTION_OPTIONS, GRAIN_OPTIONS, IDENTITY_OPTIONS, LINK_OPTIONS } from './options/minion.ts';

export const MINION_OPTIONS = {
  ...IDENTITY_OPTIONS,
  ...LINK_OPTIONS,
  ...EXECUTION_OPTIONS,
  ...GRAIN_OPTIONS,
  ...sharedOptions('minion'),
};

export type MinionSettings = Settings<typeof MINION_OPTIONS>;
export type MinionConfig = Config<MinionSettings>;

interface MinionRequest extends ConfigRequest, IdRequest {
  file?: 'minion' | 'proxy';
}

/** Throws ConfigError. */
export async function loadMinionConfig(request: MinionRequest): Promise<MinionConfig> {
  const role = request.file ?? 'minion';
  const { values, notices, finish } = draftConfig(role, { ...MINION_OPTIONS, ...sharedOptions(role) }, request);
  values.id = await resolveId(values, request, notices);
  if (values.master_type === 'disable') values.file_client = 'local';
  return finish();
}

/** The masters to connect to, in the order to try them. With none, the minion stands alone. */
export function mastersToDial({ settings, explicit }: MinionConfig, caller: 'daemon' | 'salt-call'): MasterAddress[] {
  if (settings.master_type === 'disable') return [];
  const wantsMaster = explicit.has('master') && (caller === 'daemon' || settings.use_master_when_local);
  if (settings.file_client === 'local' && !wantsMaster) return [];
  const masters = [settings.master].flat().flatMap((master) => parseMaster(master, settings.master_port) ?? []);
  if (!settings.random_master && !settings.master_shuffle) return masters;
  // The one to fail back to stays the first.
  const ordered = masters.splice(0, settings.master_type === 'failover' && settings.master_failback ? 1 : 0);
  while (masters.length > 0) ordered.push(...masters.splice(Math.floor(Math.random() * masters.length), 1));
  return ordered;
}
