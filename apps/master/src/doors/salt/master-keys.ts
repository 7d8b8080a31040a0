import { createPrivateKey, generateKeyPairSync, type KeyObject, sign } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import type { MasterSettings } from '@brine/config';
import { CryptoError, endorse, SALT_HASHES, saltPem, toSaltKey, type Voucher } from '@brine/crypto';
import { unlessMissing, writeDurably } from '@brine/runtime';
import { messageOf } from '@brine/value';

/** One of Salt's key pairs, or a new one in its place. */
async function masterKeyIn(folder: string, name = 'master', passphrase?: string): Promise<KeyObject> {
  const path = join(folder, `${name}.pem`);
  try {
    const pem = await unlessMissing(readFile(path));
    const key = pem
      ? createPrivateKey({ key: pem, passphrase })
      : generateKeyPairSync('rsa', { modulusLength: 2048 }).privateKey;
    const publicPem = saltPem(toSaltKey(key));
    if (pem) return key;
    if (await unlessMissing(readFile(join(folder, `${name}.pub`)))) throw new CryptoError(`Only ${name}.pub is there`);
    const locked = passphrase ? { cipher: 'aes-256-cbc', passphrase } : {};
    await writeDurably(path, key.export({ type: 'pkcs1', format: 'pem', ...locked }));
    await writeDurably(join(folder, `${name}.pub`), publicPem);
    return key;
  } catch (cause) {
    throw new CryptoError(`Cannot use Salt's master key ${path}: ${messageOf(cause)}`, { cause });
  }
}

/** The text that minions are sent, compare with their copy, and check the signature of. */
export const publicPemOf = (masterKey: KeyObject): string => saltPem(toSaltKey(masterKey)).trim();

/** By the hash that a minion asks for, the signature on the master's public key in base64. */
export type KeySignature = (hash: string) => string | undefined;

/** What `master_sign_pubkey` asks for. */
async function keySignature(settings: MasterSettings, masterKey: KeyObject): Promise<KeySignature> {
  if (!settings.master_sign_pubkey) return () => undefined;
  if (settings.master_use_pubkey_signature) {
    const path = resolve(settings.pki_dir, settings.master_pubkey_signature);
    const ready = await readFile(path, 'utf8').catch((cause) => {
      throw new CryptoError(`master_use_pubkey_signature needs the file ${path}: ${messageOf(cause)}`, { cause });
    });
    return () => ready.trim();
  }
  const signer = await masterKeyIn(settings.pki_dir, settings.master_sign_key_name, settings.signing_key_pass);
  const text = Buffer.from(publicPemOf(masterKey));
  const made = new Map(SALT_HASHES.map((hash) => [hash, sign(hash, text, signer).toString('base64')]));
  return (hash) => made.get(hash);
}

export interface SaltKeys {
  masterKey: KeyObject;
  signature: KeySignature;
  /** Tells Brine's minions that whoever trusts those may trust the master's own key. */
  voucher: Voucher;
}

export async function openSaltKeys(settings: MasterSettings, identity: Uint8Array): Promise<SaltKeys> {
  const masterKey = await masterKeyIn(settings.pki_dir);
  const signature = await keySignature(settings, masterKey);
  const signed = signature('sha224');
  const voucher = {
    key: toSaltKey(masterKey),
    signature: endorse(masterKey, 'master', identity),
    ...(signed && { certification: Buffer.from(signed, 'base64') }),
  };
  return { masterKey, signature, voucher };
}
