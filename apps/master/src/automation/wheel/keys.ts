import { type KeyAction, KeyRing, type KeyState, type ListedKey } from '@brine/cache';
import {
  KEY_SECTIONS,
  KEY_STATES,
  keyListing,
  keySections,
  keyStatesNamed,
  selectKeys,
} from '@brine/cache/key-listing';
import type { MasterConfig } from '@brine/config';
import { fingerprint, formatPublicKey, KeyFolder } from '@brine/crypto';
import { Refusal } from '@brine/runtime';
import { ArgumentError, type Param, param } from '@brine/sdk';
import { Dict, dict, isDict, str } from '@brine/value';
import { matchesGlob } from '@brine/value/glob';
import { changeKeys, type KeyChangeParts } from '../../fleet/change-keys.ts';
import { defineRunner, type Runners } from '../runners/define.ts';
import { generateAndAccept } from './generate-key.ts';

const MASTER_KEY = 'master.pub';

export interface KeyParts extends KeyChangeParts {
  config: MasterConfig;
}

type Selector = (keys: ListedKey[]) => ListedKey[];

const globs = param.commaList('Globs for the ids.');
const byGlobs =
  (patterns: string[]): Selector =>
  (keys) =>
    selectKeys(keys, patterns.join(','), KEY_STATES);
const match = param.custom('globs', globs.shape.doc, (value) => byGlobs(globs.shape.read(value)));
const matchBySection = param.custom<Selector>('mapping', 'Ids by section, as `key.name_match` gives them.', (value) => {
  if (!isDict(value)) throw new ArgumentError('must be a mapping such as {minions_pre: [web1]}');
  const wanted = new Map([...value].map(([section, ids]) => [section, new Set([ids].flat().map((id) => str(id)))]));
  return (keys) => keys.filter(({ id, state }) => wanted.get(KEY_SECTIONS[state])?.has(id));
});
const finger = param.text('Only the key with this fingerprint. The call fails if there is none.').optional();
const withFinger =
  (select: Selector, wanted: string | undefined): Selector =>
  (keys) => {
    const found = select(keys).filter(({ key }) => wanted === undefined || fingerprint(key) === wanted);
    if (wanted === undefined || found.length > 0) return found;
    throw new Refusal('changed', 'No such key has that fingerprint. It may have been replaced since it was listed.');
  };
const hash_type = param.choice(['sha256'], 'The hash of the fingerprint.').optional();
const include = (state: KeyState): Param<boolean> => param.flag(`Take ${state} keys too.`).default(false);

const listKeys = ({ records }: KeyParts): Promise<ListedKey[]> => new KeyRing(records).list();

async function local(show: (key: Uint8Array) => string, { config }: KeyParts): Promise<Dict> {
  const { publicKey } = await new KeyFolder(config.settings.pki_dir).identity();
  return dict({ local: { [MASTER_KEY]: show(publicKey) } });
}

const listAll = async (parts: KeyParts): Promise<Dict> =>
  keyListing(await listKeys(parts), KEY_STATES).set('local', [MASTER_KEY]);

/** Gives the sections that the selected ids are in afterwards. */
async function change(
  action: KeyAction,
  select: Selector,
  from: Partial<Record<KeyState, boolean>> | 'any',
  parts: KeyParts,
): Promise<Dict> {
  const selected = select(await listKeys(parts));
  const chosen = selected.filter(({ state }) => from === 'any' || from[state]);
  // A denied key goes first, since deleting the id's own key takes it along.
  await changeKeys(action, action === 'delete' ? chosen.toReversed() : chosen, parts);
  const ids = new Set(selected.map(({ id }) => id));
  return keySections((await listKeys(parts)).filter(({ id }) => ids.has(id)));
}

const changes = (suffix: string, selector: Param<Selector>, parts: KeyParts): Runners => ({
  [`key.accept${suffix}`]: defineRunner({
    doc: 'Accepts pending keys.',
    acts: true,
    params: { match: selector, include_rejected: include('rejected'), include_denied: include('denied'), finger },
    run: ({ match, include_rejected: rejected, include_denied: denied, finger }) =>
      change('accept', withFinger(match, finger), { pending: true, rejected, denied }, parts),
  }),
  [`key.reject${suffix}`]: defineRunner({
    doc: 'Rejects pending keys.',
    acts: true,
    params: { match: selector, include_accepted: include('accepted'), include_denied: include('denied'), finger },
    run: ({ match, include_accepted: accepted, include_denied: denied, finger }) =>
      change('reject', withFinger(match, finger), { pending: true, accepted, denied }, parts),
  }),
  [`key.delete${suffix}`]: defineRunner({
    doc: 'Deletes keys. Their minions are cut off at once.',
    acts: true,
    params: { match: selector, finger },
    run: ({ match, finger }) => change('delete', withFinger(match, finger), 'any', parts),
  }),
});

export function keyFunctions(parts: KeyParts): Runners {
  const print = defineRunner({
    doc: 'The public keys of minions.',
    params: { match },
    run: async ({ match }) => keySections(match(await listKeys(parts)), undefined, formatPublicKey),
  });

  return {
    ...changes('', match, parts),
    ...changes('_dict', matchBySection, parts),
    'key.list': defineRunner({
      doc: 'The ids whose keys are in one state.',
      params: { match: param.text('accepted, unaccepted, rejected, denied or all.') },
      async run({ match }) {
        const states = keyStatesNamed(match);
        if (!states) throw new ArgumentError(`'${match}' is none of accepted, unaccepted, rejected, denied and all`);
        return states.length > 1 ? listAll(parts) : keySections(await listKeys(parts), states);
      },
    }),
    'key.list_all': defineRunner({
      doc: 'The ids of all keys, by state.',
      params: {},
      run: () => listAll(parts),
    }),
    'key.name_match': defineRunner({
      doc: 'The ids that match, by the state of their keys.',
      params: { match },
      run: async ({ match }) => keySections(match(await listKeys(parts))),
    }),
    'key.gen_accept': generateAndAccept(parts),
    'key.print': print,
    'key.key_str': print,
    'key.master_key_str': defineRunner({
      doc: "The master's public key.",
      params: {},
      run: () => local(formatPublicKey, parts),
    }),
    'key.finger': defineRunner({
      doc: `The fingerprints of keys. The master's own is ${MASTER_KEY}.`,
      params: { match: globs, hash_type },
      async run({ match }) {
        const shown = keySections(byGlobs(match)(await listKeys(parts)), undefined, fingerprint);
        const own = match.some((glob) => matchesGlob(MASTER_KEY, glob)) ? await local(fingerprint, parts) : [];
        return new Dict([...shown, ...own]);
      },
    }),
    'key.finger_master': defineRunner({
      doc: "The fingerprint of the master's key.",
      params: { hash_type },
      run: () => local(fingerprint, parts),
    }),
  };
}
