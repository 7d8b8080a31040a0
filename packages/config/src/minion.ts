import { resolveId } from './identity.ts';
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

interface MinionRequest extends ConfigRequest {
  file?: 'minion' | 'proxy';
  /** Whether an id made from the host's name is written to the `minion_id` file, so that it outlives a renaming. */
  rememberId?: boolean;
}

/** Throws ConfigError. */
export async function loadMinionConfig(request: MinionRequest): Promise<MinionConfig> {
  const role = request.file ?? 'minion';
  const { values, notices, finish } = draftConfig(role, { ...MINION_OPTIONS, ...sharedOptions(role) }, request);
  values.id = await resolveId(values, request.rememberId ?? false, notices);
  if (values.master_type === 'disable') values.file_client = 'local';
  return finish();
}

/** The masters to connect to, in the order given. With none, the minion stands alone. */
export function mastersToDial({ settings, explicit }: MinionConfig, caller: 'daemon' | 'salt-call'): MasterAddress[] {
  if (settings.master_type === 'disable') return [];
  const wantsMaster = explicit.has('master') && (caller === 'daemon' || settings.use_master_when_local);
  if (settings.file_client === 'local' && !wantsMaster) return [];
  return [settings.master].flat().flatMap((master) => parseMaster(master, settings.master_port) ?? []);
}
