import { readFile, rm } from 'node:fs/promises';
import { defineState, ExecutionError, param, type StateModule, type Step, steps } from '@brine/sdk';
import { predicting } from '../shared/commands/prerequisites.ts';
import { isFile } from '../shared/fs/paths.ts';
import { optionalText } from '../shared/optional.ts';
import { fetchSource } from '../shared/sources/sources.ts';
import {
  findKey,
  type Key,
  Keyring,
  keyserver,
  placeParams,
  readKeyName,
  TRUST_LEVELS,
  trustLevel,
} from './keyring.ts';

const name = param.text('The id or fingerprint of the key. Not used if `keys` is given.');
const keys = param.texts('Several keys.').optional().unlessEmpty();
const { user, gnupghome, keyring } = placeParams;

const present = defineState({
  doc: 'Makes sure that public keys are in a keyring.',
  params: {
    name,
    keys,
    user,
    keyserver,
    gnupghome,
    trust: trustLevel.optional().unlessEmpty(),
    keyring,
    source: optionalText('A file or URL that holds the keys, in place of the key server.'),
    text: optionalText('The keys themselves, armoured, in place of the key server.'),
  },
  async plan(args, context) {
    const ring = new Keyring(context, args);
    const { trust, source, text } = args;
    const known = await ring.list();
    const levels = trust && (await ring.ownerTrust());

    /** Of the keys in a file, only the one that was asked for is taken. */
    async function add(id: string): Promise<Key> {
      if (!source && !text) return ring.receive(id, args.keyserver);
      const stdin = text ?? (await readFile(await fetchSource(context, source ?? '', { skipVerify: true })));
      const key = await ring.importOnly(id, stdin);
      if (!key) throw new ExecutionError(`The key ${id} is not in ${text ? 'the text' : source}`);
      return key;
    }

    return steps(
      (args.keys ?? [args.name]).map((given): Step => {
        const id = readKeyName(given);
        const key = findKey(known, id);
        const isTrusted =
          !trust || (key && (levels?.get(key.fingerprint) ?? TRUST_LEVELS.unknown) === TRUST_LEVELS[trust]);
        if (key && isTrusted) return `GPG Public Key ${given} already in keychain`;
        return {
          expected: key
            ? `Would have set trust level for ${given} to ${trust}`
            : `Would have added ${given} to GPG keychain`,
          done: key ? `Set trust level for ${given} to ${trust}` : `Added ${given} to GPG keychain`,
          changes: { [given]: key ? { trust } : { added: true } },
          async act() {
            const { fingerprint } = key ?? (await add(id));
            if (trust) await ring.trust(fingerprint, trust);
          },
        };
      }),
    );
  },
});

const absent = defineState({
  doc: 'Makes sure that public keys are not in a keyring. One whose secret key is there is an error.',
  params: {
    name,
    keys,
    user,
    gnupghome,
    keyring,
    keyring_absent_if_empty: param.flag('Remove `keyring` if no key is left in it.').default(false),
  },
  async plan(args, context) {
    const ring = new Keyring(context, args);
    const known = await ring.list();
    const parts: Step[] = [];
    const deleted: string[] = [];
    for (const given of args.keys ?? [args.name]) {
      const key = findKey(known, readKeyName(given));
      if (!key) {
        parts.push(`${given} not found in GPG keychain`);
        continue;
      }
      known.splice(known.indexOf(key), 1);
      deleted.push(given);
      parts.push({
        expected: `Would have deleted ${given} from GPG keychain`,
        done: `Deleted ${given} from GPG keychain`,
        changes: { deleted: [...deleted] },
        act: () => ring.delete(key.fingerprint),
      });
    }
    const file = args.keyring;
    if (args.keyring_absent_if_empty && known.length === 0 && file && isFile(file)) {
      parts.push({
        expected: `Would have removed empty keyring file ${file}`,
        done: `Removed empty keyring file ${file}`,
        changes: { removed: file },
        act: () => rm(file),
      });
    }
    return steps(parts);
  },
});

export const gpgStates: StateModule = {
  doc: "GnuPG's public keys.",
  functions: predicting((key) => `The key ${key} would be brought in line`, { present, absent }),
};
