import { randomBytes } from 'node:crypto';
import { link, readFile, rm } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { errorCode, hashBytes, makePrivateFolder, syncFolder, unlessMissing, writeDurably } from '@brine/runtime';
import { messageOf } from '@brine/value';
import { CryptoError } from './errors.ts';
import { isSaltKey, saltPem, type Voucher } from './salt-keys.ts';
import { Vault } from './vault.ts';
import { KEY_BYTES, type KeyPair, keyPairFrom } from './x25519.ts';

/** The first word of a key file: what it holds, and the version of the format. */
type Label = 'brine-secret-1' | 'brine-public-1';

const IDENTITY_FILE = 'brine_identity.key';
const STORAGE_FILE = 'brine_storage.key';

const VOUCHER_FILE = 'brine_master.voucher';
const VOUCHER_LABEL = 'brine-voucher-1';

const formatKey = (label: Label, key: Uint8Array): string => `${label} ${Buffer.from(key).toString('base64')}\n`;
export const formatPublicKey = (key: Uint8Array): string =>
  isSaltKey(key) ? saltPem(key) : formatKey('brine-public-1', key);

/** SHA-256 in Salt's colon-separated form. */
export const fingerprint = (key: Uint8Array): string => hashBytes(key).replace(/..(?!$)/g, '$&:');

/** A new identity, with the text of its file. */
export function generateIdentity(): { publicKey: Uint8Array; fileText: string } {
  const secret = randomBytes(KEY_BYTES);
  return { publicKey: keyPairFrom(secret).publicKey, fileText: formatKey('brine-secret-1', secret) };
}

async function readKey(path: string, label: Label): Promise<Uint8Array | undefined> {
  const text = await unlessMissing(readFile(path, 'utf8'));
  if (text === undefined) return undefined;
  const [found, encoded = ''] = text.trim().split(/\s+/);
  const key = Buffer.from(encoded, 'base64');
  if (found === label && key.length === KEY_BYTES) return key;
  throw new CryptoError(`${path} does not hold a key in the format ${label}. Restore it from a backup.`);
}

/** The key in the file. If there is none it becomes `candidate`, and of two processes that race, one wins. */
async function keep(path: string, label: Label, candidate: Uint8Array): Promise<Uint8Array> {
  const draft = `${path}.${randomBytes(6).toString('hex')}`;
  try {
    const present = await readKey(path, label);
    if (present) return present;
    makePrivateFolder(dirname(path));
    await writeDurably(draft, formatKey(label, candidate));
    await link(draft, path).finally(() => rm(draft));
    await syncFolder(dirname(path));
    return candidate;
  } catch (cause) {
    if (errorCode(cause) === 'EEXIST') return keep(path, label, candidate);
    throw cause instanceof CryptoError ? cause : new CryptoError(`Cannot use a key: ${messageOf(cause)}`, { cause });
  }
}

/** A daemon's `pki_dir`. The names differ from those of Salt's RSA keys, which may lie in the same folder. */
export class KeyFolder {
  readonly masterKeyPath: string;
  readonly #folder: string;
  #derived: { secret: Uint8Array; pair: KeyPair } | undefined;

  constructor(folder: string) {
    this.#folder = folder;
    this.masterKeyPath = join(folder, 'brine_master.pub');
  }

  /** The file is read each time, as it may be renewed. Deriving the pair costs more than a handshake, and is done once. */
  async identity(): Promise<KeyPair> {
    const secret = await this.#secret(IDENTITY_FILE);
    if (!this.#derived || Buffer.compare(this.#derived.secret, secret) !== 0)
      this.#derived = { secret, pair: keyPairFrom(secret) };
    return this.#derived.pair;
  }

  /** The identity, without making one. */
  async existingIdentity(): Promise<KeyPair | undefined> {
    const secret = await readKey(join(this.#folder, IDENTITY_FILE), 'brine-secret-1');
    return secret && keyPairFrom(secret);
  }

  /** Also drops the master's key, and Salt's keys, which would vouch for both. The storage key stays, or the spool would be lost. */
  async renewIdentity(): Promise<void> {
    const salts = ['minion.pem', 'minion.pub', 'minion_master.pub'];
    const paths = [IDENTITY_FILE, VOUCHER_FILE, ...salts].map((name) => join(this.#folder, name));
    for (const path of [this.masterKeyPath, ...paths]) await rm(path, { force: true });
    await this.identity();
  }

  async vault(): Promise<Vault> {
    return new Vault(await this.#secret(STORAGE_FILE));
  }

  /** The vault, without making its key. */
  async existingVault(): Promise<Vault | undefined> {
    const key = await readKey(join(this.#folder, STORAGE_FILE), 'brine-secret-1');
    return key && new Vault(key);
  }

  /** The master's key that this minion trusts: the first one it is given. */
  pinMasterKey(candidate: Uint8Array): Promise<Uint8Array> {
    return keep(this.masterKeyPath, 'brine-public-1', candidate);
  }

  pinnedMasterKey(): Promise<Uint8Array | undefined> {
    return readKey(this.masterKeyPath, 'brine-public-1');
  }

  /** What Salt's master key said about the master's, kept for when the master no longer has the old key. */
  async keepVoucher({ key, signature }: Voucher): Promise<void> {
    const fields = [key, signature].map((bytes) => Buffer.from(bytes).toString('base64'));
    makePrivateFolder(this.#folder);
    await writeDurably(join(this.#folder, VOUCHER_FILE), `${VOUCHER_LABEL} ${fields.join(' ')}\n`);
  }

  async keptVoucher(): Promise<Voucher | undefined> {
    const text = await unlessMissing(readFile(join(this.#folder, VOUCHER_FILE), 'utf8'));
    const [label, key = '', signature = ''] = text?.trim().split(' ') ?? [];
    if (label !== VOUCHER_LABEL) return undefined;
    return { key: Buffer.from(key, 'base64'), signature: Buffer.from(signature, 'base64') };
  }

  #secret(name: string): Promise<Uint8Array> {
    return keep(join(this.#folder, name), 'brine-secret-1', randomBytes(KEY_BYTES));
  }
}
