import { createHash, createPrivateKey } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { MinionSettings } from '@brine/config';
import { endorse, isCertified, isEndorsed, KeyFolder, toSaltKey, type Voucher } from '@brine/crypto';
import { type Logger, unlessMissing } from '@brine/runtime';
import { BrineError, messageOf } from '@brine/value';

// What a minion makes of the keys that Salt's minion left in its pki_dir.

const readText = (path: string): Promise<string | undefined> => unlessMissing(readFile(path, 'utf8'));

/** The old key's word that this minion's key is its successor. */
export async function succession({ pki_dir, id }: MinionSettings, log: Logger): Promise<Uint8Array | undefined> {
  const path = join(pki_dir, 'minion.pem');
  try {
    const pem = await readText(path);
    if (pem === undefined) return undefined;
    return endorse(createPrivateKey(pem), `minion ${id}`, (await new KeyFolder(pki_dir).identity()).publicKey);
  } catch (error) {
    log.warning(`${path} cannot prove that this host had the id ${id} under Salt: ${messageOf(error)}`);
    return undefined;
  }
}

/** Whether `master_finger` is of a key of Salt's that vouches for `key`, or did before its master stopped using it. */
export async function isVouchedByFinger(
  keys: KeyFolder,
  { master_finger = '', hash_type }: Pick<MinionSettings, 'master_finger' | 'hash_type'>,
  key: Uint8Array,
  presented: Voucher | undefined,
): Promise<boolean> {
  const holds = (voucher: Voucher): boolean =>
    createHash(hash_type).update(voucher.key).digest('hex') === master_finger.toLowerCase().replaceAll(':', '') &&
    isEndorsed(voucher, 'master', key);
  const kept = await keys.keptVoucher();
  if (kept && holds(kept)) return true;
  if (!presented || !holds(presented)) return false;
  await keys.keepVoucher(presented);
  return true;
}

/** The path of the master's key that Salt's minion pinned, if there is one and it does not vouch for `key`. */
export async function conflictingPin(
  folder: string,
  key: Uint8Array,
  presented: Voucher | undefined,
): Promise<string | undefined> {
  const path = join(folder, 'minion_master.pub');
  const pem = await readText(path);
  if (pem === undefined) return undefined;
  try {
    return presented && isEndorsed({ ...presented, key: toSaltKey(pem) }, 'master', key) ? undefined : path;
  } catch (cause) {
    throw new BrineError(`${path} is damaged. ${messageOf(cause)}.`, { cause });
  }
}

/** Why the signing key at `path` does not answer for `key`, by way of Salt's master key, if it does not. */
export async function whyUnsigned(
  path: string,
  key: Uint8Array,
  presented: Voucher | undefined,
): Promise<string | undefined> {
  if (!presented?.certification) return 'it comes without one. Set master_sign_pubkey: True on the master';
  try {
    const holds = isCertified(presented, await readFile(path, 'utf8')) && isEndorsed(presented, 'master', key);
    return holds ? undefined : `the one that it has is not by the key in ${path}`;
  } catch (error) {
    return `${path} cannot be used: ${messageOf(error)}`;
  }
}
