import { fingerprint, KeyFolder } from '@brine/crypto';
import { type Context, defineFunction, type ExecutionModule, param } from '@brine/sdk';

const params = { hash_type: param.unsupported('fingerprints are SHA-256', 'sha256') };
const keysOf = ({ options }: Context): KeyFolder => new KeyFolder(options.pki_dir);

export const keyFunctions: ExecutionModule = {
  doc: "The minion's keys, to compare with what `salt-key -F` shows.",
  onDevice: true,
  functions: {
    finger: defineFunction({
      doc: "The fingerprint of this minion's key.",
      params,
      inline: true,
      run: async (_, context) => fingerprint((await keysOf(context).identity()).publicKey),
    }),
    finger_master: defineFunction({
      doc: "The fingerprint of the master's key that this minion has pinned, or nothing if it has met no master.",
      params,
      inline: true,
      async run(_, context) {
        const pinned = await keysOf(context).pinnedMasterKey();
        return pinned ? fingerprint(pinned) : '';
      },
    }),
  },
};
