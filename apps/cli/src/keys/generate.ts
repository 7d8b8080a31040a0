import { writeFileSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { resolve } from 'node:path';
import { complain, UsageError } from '@brine/command';
import { formatPublicKey, generateIdentity } from '@brine/crypto';
import { isValidMinionId } from '@brine/protocol';
import { messageOf } from '@brine/value';
import type { KeyAdmin } from './key-admin.ts';

/** Replaces neither a file nor a key. The files come first, as the rest may be done as the master's user. */
export async function generateKeys(admin: Pick<KeyAdmin, 'offer'>, id: string, folder: string): Promise<number> {
  if (!isValidMinionId(id)) throw new UsageError('--gen-keys takes an id without slashes or control characters');
  const stem = resolve(folder, id);
  const { publicKey, fileText } = generateIdentity();
  const written: string[] = [];
  const write = (path: string, text: string, mode: number): void => {
    writeFileSync(path, text, { flag: 'wx', mode });
    written.push(path);
  };
  try {
    write(`${stem}.pem`, fileText, 0o600);
    write(`${stem}.pub`, formatPublicKey(publicKey), 0o644);
    if (await admin.offer(id, publicKey)) return 0;
    complain(`The master has a key for ${id} already. Delete it first.`);
  } catch (error) {
    complain(`Cannot make a key for ${id}: ${messageOf(error)}`);
  }
  for (const path of written) await rm(path);
  return 1;
}
