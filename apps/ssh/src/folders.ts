import { accessSync, constants, existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, join } from 'node:path';
import { type ConfigRequest, loadMasterConfig, type MasterConfig } from '@brine/config';
import { Dict } from '@brine/value';

/** Where a user who is not root keeps what belongs in /var and /etc. */
const IN_HOME = { cachedir: '.cache/brine', data_dir: '.local/share/brine', pki_dir: '.local/share/brine/pki' };

function canWrite(folder: string): boolean {
  if (!existsSync(folder)) return canWrite(dirname(folder));
  try {
    accessSync(folder, constants.W_OK);
    return true;
  } catch {
    return false;
  }
}

/** The master's configuration. Default folders that this user cannot write are replaced with ones in the home. */
export async function loadSshConfig({ configDir, overrides = new Dict() }: ConfigRequest): Promise<MasterConfig> {
  const config = await loadMasterConfig({ configDir, overrides });
  const { settings, explicit } = config;
  const moved = Object.entries(IN_HOME)
    .filter(([name]) => !explicit.has(name) && !explicit.has('root_dir') && !canWrite(settings[name as 'cachedir']))
    .map(([name, folder]): [string, string] => [name, join(homedir(), folder)]);
  return moved.length === 0 ? config : loadMasterConfig({ configDir, overrides: new Dict([...overrides, ...moved]) });
}
