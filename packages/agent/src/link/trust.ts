import { dirname, join } from 'node:path';
import type { MinionSettings } from '@brine/config';
import { fingerprint, type KeyFolder, type Voucher } from '@brine/crypto';
import { BrineError } from '@brine/value';
import { conflictingPin, isVouchedByFinger, whyUnsigned } from './salt-keys.ts';

/** Whatever answered at the master's address does not hold the master's key. */
class UntrustedMasterError extends BrineError {}

/**
 * `master_finger` and `verify_master_pubkey_sign` decide where they are set. Otherwise the first key that the minion
 * meets is the master's for good.
 * A pin of a Salt master's key holds for the key that it vouches for.
 */
export async function checkMasterKey(
  keys: KeyFolder,
  settings: Pick<MinionSettings, 'master_finger' | 'hash_type' | 'verify_master_pubkey_sign' | 'master_sign_key_name'>,
  key: Uint8Array,
  voucher: Voucher | undefined,
): Promise<void> {
  const masterFinger = settings.master_finger;
  const presented = fingerprint(key);
  if (
    masterFinger &&
    masterFinger.toLowerCase() !== presented &&
    !(await isVouchedByFinger(keys, settings, key, voucher))
  ) {
    throw new UntrustedMasterError(
      `its key has the fingerprint ${presented}, and master_finger is ${masterFinger}. Compare 'salt-key -F master'.`,
    );
  }
  const folder = dirname(keys.masterKeyPath);
  const unsigned =
    settings.verify_master_pubkey_sign &&
    (await whyUnsigned(join(folder, `${settings.master_sign_key_name}.pub`), key, voucher));
  if (unsigned) {
    throw new UntrustedMasterError(`verify_master_pubkey_sign asks for a signature on its key, and ${unsigned}.`);
  }
  const isProved = Boolean(masterFinger) || settings.verify_master_pubkey_sign;
  const isFirstContact = !isProved && !(await keys.pinnedMasterKey());
  const saltsPin = isFirstContact && (await conflictingPin(folder, key, voucher));
  if (saltsPin) {
    throw new UntrustedMasterError(
      `its key (${presented}) is not vouched for by the Salt master's key in ${saltsPin}. Give the master that ` +
        "master's pki_dir and salt_minions: True. If it has a new key on purpose, delete that file.",
    );
  }
  const pinned = fingerprint(await keys.pinMasterKey(key));
  if (pinned !== presented && !isProved) {
    throw new UntrustedMasterError(
      `its key (${presented}) is not the one that this minion trusts (${pinned}). ` +
        `If the master was given a new key on purpose, delete ${keys.masterKeyPath}.`,
    );
  }
}
