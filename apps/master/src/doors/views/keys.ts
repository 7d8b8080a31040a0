import { KeyRing, type ListedKey } from '@brine/cache';
import { fingerprint } from '@brine/crypto';
import type { Views } from '@brine/protocol/views';
import { Dict, isDict, str, type Value } from '@brine/value';
import { digestOfChanges } from '../../automation/wheel/approvals.ts';
import { shortened, textOf } from './fields.ts';
import type { Query } from './query.ts';
import type { Viewer } from './viewer.ts';

/** Those that need a person come first. */
const KINDS = ['pending', 'denied', 'unapproved', 'rejected', 'accepted'] as const;

const kindOf = ({ state, unapproved }: ListedKey): (typeof KINDS)[number] => (unapproved ? 'unapproved' : state);

export async function keys(query: Query, viewer: Viewer): Promise<Views['keys']> {
  const { records, masterKey } = viewer.context;
  viewer.checkCall('wheel', 'key.list_all');
  const showsFingerprints = viewer.mayCall('wheel', 'key.finger');
  const all = await new KeyRing(records).list();
  const counts = { pending: 0, denied: 0, unapproved: 0, rejected: 0, accepted: 0 };
  for (const { state, unapproved } of all) {
    counts[state]++;
    if (unapproved) counts.unapproved++;
  }
  const isWanted = query.search();
  const status = query.choice('status', KINDS);
  const wanted = all
    .filter((key) => isWanted(key.id) && (!status || status === key.state || status === kindOf(key)))
    .sort((a, b) => KINDS.indexOf(kindOf(a)) - KINDS.indexOf(kindOf(b)));
  const shown = (key: Uint8Array): string => (showsFingerprints ? fingerprint(key) : '');
  const page = query.page(wanted, 50, ({ id, state, key, unapproved = false }) => ({
    id,
    state,
    unapproved,
    fingerprint: shown(key),
  }));
  return { ...page, counts, master: shown(masterKey) };
}

export async function changedGrains(query: Query, viewer: Viewer): Promise<Views['changed-grains']> {
  const { roster, approval } = viewer.context;
  const id = query.required('id');
  viewer.checkCall('wheel', 'key.approve_grains');
  const changes = await approval.changes(id, roster.get(id)?.grains);
  const secrets = roster.secretsOf([id]);
  const rows = Array.from(changes, ([name, change]) => {
    const side = (which: string): string | undefined => {
      const value = isDict(change) ? change.get(which) : undefined;
      if (value === undefined) return undefined;
      const [masked = null]: Iterable<Value> = (secrets.maskValue(new Dict([[name, value]])) as Dict).values();
      return textOf(masked, ', ');
    };
    return { name: shortened(secrets.mask(str(name)), 1000), old: side('old'), new: side('new') };
  });
  return { digest: digestOfChanges(changes), rows };
}
