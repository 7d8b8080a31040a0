export { TAG_BYTES } from './aead.ts';
export { CryptoError } from './errors.ts';
export { fingerprint, formatPublicKey, generateIdentity, KeyFolder } from './key-files.ts';
export { type Ciphers, Handshake, MAX_NOISE_MESSAGE, MAX_NOISE_PAYLOAD } from './noise.ts';
export {
  endorse,
  isCertified,
  isEndorsed,
  isSaltKey,
  SALT_HASHES,
  saltPem,
  toSaltKey,
  type Voucher,
} from './salt-keys.ts';
export { type GrowingPart, type SealAt, Vault } from './vault.ts';
export { type KeyPair, keyPairFrom } from './x25519.ts';
