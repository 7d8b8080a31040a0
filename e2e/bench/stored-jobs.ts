// Puts a history in a master's store, without the fleet that would have made it.
import assert from 'node:assert/strict';
import { mkdirSync } from 'node:fs';
import { Records, SqliteStore, type Write } from '@brine/cache';
import { KeyFolder } from '@brine/crypto';
import { Dict, toValue } from '@brine/value';
import { pack } from '@brine/value/codec';
import { until } from './measure.ts';
import type { Site } from './site.ts';
import { range } from './tree.ts';

const STATES = 20;
export const PATH = '/etc/nginx/nginx.conf';

/** `first` is how its first state ended. */
function highstate(first: 'right' | 'changed' | 'pending'): Uint8Array {
  const states = range(STATES).map((index) => {
    const name = index === 0 ? PATH : `/etc/app/${index}`;
    const ending = index === 0 ? first : 'right';
    const changes = ending === 'right' ? {} : { diff: '-a\n+b' };
    return [`file_|-s${index}_|-${name}_|-managed`, { result: ending === 'pending' ? null : true, changes }];
  });
  return pack(toValue(Object.fromEntries(states)));
}

export const BODIES = {
  ping: pack(true),
  right: highstate('right'),
  changed: highstate('changed'),
  pending: highstate('pending'),
};

/** A tenth of the minions have drifted. */
export const drifting = (id: string): Uint8Array => (id.endsWith('0') ? BODIES.pending : BODIES.right);

export const jidAt = (at: number): string => `${new Date(at).toISOString().replace(/\D/g, '')}000`;

export const acceptedKeys = ({ keys }: Records, ids: string[]): Write[] =>
  ids.map((id, index) => keys.put(id, { key: Buffer.from(`${index}`.padStart(32)), state: 'accepted' }));

interface StoredJob {
  at: number;
  fun: string;
  user: string;
  ids: string[];
  bodyOf(id: string): Uint8Array;
  retcode?: number;
}

/** With no index, as release 0.1.0 wrote it. */
export function closedJob(records: Records, { at, fun, user, ids, bodyOf, retcode = 0 }: StoredJob): Write[] {
  const jid = jidAt(at);
  const calls = [{ fun, args: [], kwargs: new Dict() }];
  return [
    records.jobs.put(jid, { at, user, calls, target: ids.length === 1 ? ids[0] : '*', targetType: 'glob' }),
    records.specs.put(jid, { calls, targets: ids.map((id) => [id, { state: 'delivered' }]), graceSeconds: 0 }),
    records.closedJobs.put(`${String(at).padStart(15, '0')}/${jid}/1`, 1),
    ...ids.flatMap((id) => [
      records.results.put(`${jid}/${id}/0`, bodyOf(id)),
      records.resultStatuses.put(`${jid}/${id}`, {
        state: 'returned',
        at,
        retcode,
        size: bodyOf(id).length,
        chunks: 1,
      }),
    ]),
  ];
}

/** Starts the master on what `fill` has stored, and gives the milliseconds until it has indexed that. */
export async function startOnHistory(site: Site, fill: (records: Records) => Promise<void>): Promise<number> {
  const folder = site.path('master/var/lib/salt/master');
  mkdirSync(folder, { recursive: true });
  const store = new SqliteStore(`${folder}/store.sqlite`);
  const { records } = await Records.open(store, await new KeyFolder(site.path('master/etc/salt/pki/master')).vault());
  await fill(records);
  const start = performance.now();
  site.startMaster();
  await until(
    'the index',
    async () => {
      assert(site.master.alive, site.master.stderr);
      return (await store.list(records.closedJobs.name, { limit: 1 })).length === 0;
    },
    1_800_000,
  );
  const ms = performance.now() - start;
  await store.close();
  return ms;
}
