import { existsSync, readFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { makePrivateFolder, runProcess } from '@brine/runtime';
import { HostError } from './connection.ts';

/** Makes the key, if it is not there. */
export async function makeKey(path: string): Promise<void> {
  if (existsSync(path)) return;
  makePrivateFolder(dirname(path));
  const { code, stderr } = await runProcess([
    'ssh-keygen',
    '-q',
    '-t',
    'ed25519',
    '-N',
    '',
    '-C',
    'salt-ssh',
    '-f',
    path,
  ]);
  if (code !== 0) throw new HostError(`The key ${path} cannot be made: ${stderr.toString().trim()}`);
}

export function publicKeyOf(path: string | undefined): string {
  if (!path || !existsSync(`${path}.pub`)) throw new HostError(`--key-deploy needs the file ${path ?? 'KEY'}.pub`);
  return readFileSync(`${path}.pub`, 'utf8').trim().split('\n')[0] ?? '';
}
