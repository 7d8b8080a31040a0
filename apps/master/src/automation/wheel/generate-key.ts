import { formatPublicKey, generateIdentity } from '@brine/crypto';
import { isValidMinionId } from '@brine/protocol';
import { ArgumentError, param } from '@brine/sdk';
import type { KeyChangeParts } from '../../fleet/change-keys.ts';
import { defineRunner, type Runner } from '../runners/define.ts';

export const generateAndAccept = ({ records, events, sessions, log }: KeyChangeParts): Runner =>
  defineRunner({
    doc: "Makes a key for a new minion and accepts it. `priv` is the text of the minion's brine_identity.key.",
    returnsPrivate: true,
    params: {
      id_: param.text("The minion's id."),
      keysize: param.ignored('Keys have one size.'),
      force: param.flag('Replace the key that the id has.').default(false),
    },
    async run({ id_: id, force }) {
      if (!isValidMinionId(id)) throw new ArgumentError('id_ must be a name without slashes or control characters');
      const { keys, store } = records;
      const { publicKey, fileText } = generateIdentity();
      const writes = [keys.put(id, { key: publicKey, state: 'accepted' }), ...records.forgetMinion(id)];
      if (!(await store.commit(writes, force ? [] : [keys.unchanged(id)]))) return {};
      await sessions.keyChanged(id);
      log.info(`An operator made and accepted a key for ${id}`);
      events.fire('salt/key', () => ({ id, act: 'accept', result: true }));
      return { priv: fileText, pub: formatPublicKey(publicKey) };
    },
  });
