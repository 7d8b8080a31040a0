import { createHash, getHashes } from 'node:crypto';
import { ArgumentError, param } from '@brine/sdk';

export const KEY_TYPE = /(?:sk-)?(?:ssh|ecdsa|rsa)-[\w@.-]+/;
const WHOLE_KEY_TYPE = new RegExp(`^${KEY_TYPE.source}$`);

const SHORT_TYPES: [RegExp, string][] = [
  [/^(r|rsa)$/, 'ssh-rsa'],
  [/^(d|dsa|dss)$/, 'ssh-dss'],
  [/^(e|ecdsa)$/, 'ecdsa-sha2-nistp256'],
  [/^ed25519$/, 'ssh-ed25519'],
];

/** As Salt reads it, with too much padding but not with too little. */
export function isBase64(text: string): boolean {
  const digits = /^([A-Za-z0-9+/]+)=*$/.exec(text)?.[1]?.length ?? 1;
  return digits % 4 !== 1 && text.length >= Math.ceil(digits / 4) * 4;
}

/** A public key starts with the name of its type, behind that name's length. */
function typeInside(key: string): string | undefined {
  const blob = Buffer.from(key, 'base64');
  const name = blob.length > 4 ? blob.toString('latin1', 4, 4 + Math.min(blob.readUInt32BE(), 64)) : '';
  return WHOLE_KEY_TYPE.test(name) ? name : undefined;
}

/** OpenSSH's name for a type. It ignores a key under the wrong one, so the key has its say where `enc` leaves room. */
export function keyType(enc: string | undefined, key = ''): string {
  if (enc === undefined) return typeInside(key) ?? 'ssh-rsa';
  const full = SHORT_TYPES.find(([short]) => short.test(enc))?.[1] ?? enc;
  if (!WHOLE_KEY_TYPE.test(full)) throw new ArgumentError(`Incorrect encryption key type '${enc}'.`);
  const inside = typeInside(key);
  return /^e(cdsa)?$/.test(enc) && inside?.startsWith('ecdsa-') ? inside : full;
}

/** As Salt writes it: pairs of hex digits between colons. */
export function fingerprintOf(key: string, hashType: string): string {
  return createHash(hashType)
    .update(key, 'base64')
    .digest('hex')
    .replace(/..(?!$)/g, '$&:');
}

/** `fingerprint` is in Salt's form, or as `ssh-keygen -l` prints it. */
export function hasFingerprint(key: string, fingerprint: string, hashType: string): boolean {
  if (fingerprint.startsWith('SHA256:'))
    return `${fingerprint.slice(7)}=` === createHash('sha256').update(key, 'base64').digest('base64');
  if (fingerprint.startsWith('MD5:')) return hasFingerprint(key, fingerprint.slice(4), 'md5');
  return fingerprintOf(key, hashType) === fingerprint.toLowerCase();
}

export const fingerprint_hash_type = param
  .custom('text', 'The hash function of fingerprints, such as `md5`.', (value) => {
    const name = String(value).toLowerCase() || 'sha256';
    if (!getHashes().includes(name))
      throw new ArgumentError(`must name a hash function, such as sha256 or md5, not '${name}'`);
    return name;
  })
  .default('sha256');
