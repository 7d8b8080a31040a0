import assert from 'node:assert/strict';
import { mkdirSync } from 'node:fs';
import { commitInParts, Records, SqliteStore, type Write } from '@brine/cache';
import { KeyFolder } from '@brine/crypto';
import { Dict, toValue } from '@brine/value';
import { pack } from '@brine/value/codec';
import { BIN } from '../support/commands.ts';
import { medianOf, note, until } from './measure.ts';
import type { Row } from './scale.ts';
import { Site } from './site.ts';
import { range } from './tree.ts';

const MINIONS = 1000;
const STATES = 20;
const IDS = range(MINIONS).map((index) => `web${index}`);
const PATH = '/etc/nginx/nginx.conf';

/** Of each 50,000 results, 45 jobs ping the fleet, 4 are its highstate, and each minion runs a scheduled one. */
const KINDS = [...Array(45).fill('ping'), ...Array(4).fill('highstate'), 'scheduled'];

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

/** Writes jobs with no index, as release 0.1.0 did. Only the oldest highstate changes the file. */
async function fill(records: Records, results: number): Promise<void> {
  const bodies = {
    ping: pack(true),
    right: highstate('right'),
    changed: highstate('changed'),
    pending: highstate('pending'),
  };
  let at = Date.now() - 3_600_000;
  function job(fun: string, user: string, ids: string[], bodyOf: (id: string) => Uint8Array): Write[] {
    const jid = `${new Date(++at).toISOString().replace(/\D/g, '')}000`;
    const calls = [{ fun, args: [], kwargs: new Dict() }];
    return [
      records.jobs.put(jid, { at, user, calls, target: '*', targetType: 'glob' }),
      records.specs.put(jid, { calls, targets: ids.map((id) => [id, { state: 'delivered' }]), graceSeconds: 0 }),
      records.closedJobs.put(`${String(at).padStart(15, '0')}/${jid}/1`, 1),
      ...ids.flatMap((id) => [
        records.results.put(`${jid}/${id}/0`, bodyOf(id)),
        records.resultStatuses.put(`${jid}/${id}`, {
          state: 'returned',
          at,
          retcode: 0,
          size: bodyOf(id).length,
          chunks: 1,
        }),
      ]),
    ];
  }
  const write = (writes: Write[]) => commitInParts(records.store, writes);
  await write(
    IDS.map((id, index) => records.keys.put(id, { key: Buffer.from(`${index}`.padStart(32)), state: 'accepted' })),
  );
  await write(job('state.apply', 'ann', IDS, () => bodies.changed));
  const drifting = (id: string) => (id.endsWith('0') ? bodies.pending : bodies.right);
  for (const index of range(Math.ceil(results / MINIONS))) {
    const kind = KINDS[index % KINDS.length];
    if (kind === 'ping') await write(job('test.ping', 'root', IDS, () => bodies.ping));
    else if (kind === 'highstate') await write(job('state.apply', 'root', IDS, drifting));
    else await write(IDS.flatMap((id) => job('state.apply', `${id}:root`, [id], drifting)));
  }
}

export const historyRows = (results: number, runs: number): Promise<Row[]> =>
  Site.with(BIN, async (site) => {
    const folder = site.path('master/var/lib/salt/master');
    mkdirSync(folder, { recursive: true });
    const store = new SqliteStore(`${folder}/store.sqlite`);
    const { records } = await Records.open(store, await new KeyFolder(site.path('master/etc/salt/pki/master')).vault());
    await fill(records, results);
    note(`${results} results: stored`);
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
    const rows: Row[] = [
      [`Indexing ${results} stored results`, `${((performance.now() - start) / 1000).toFixed(0)} s`, ''],
    ];
    await store.close();

    async function time(words: string, check: (answer) => unknown, expected: number): Promise<void> {
      const ms = await medianOf(runs, async () => {
        const began = performance.now();
        const { stdout, stderr } = await site.spawn('salt-run', 'master', '--out=json', ...words.split(' ')).done;
        const took = performance.now() - began;
        assert.equal(check(JSON.parse(stdout)), expected, stderr);
        return took;
      });
      rows.push([words, `${ms.toFixed(0)} ms`, '1 s']);
    }
    const count = (found) => found.length;
    await time(`history.search minion=web1 path=${PATH}`, count, 1);
    await time('history.search user=ann function=state.*', count, 50);
    await time('history.search minion=web7', count, 50);
    await time('history.search minion=nobody', count, 0);
    await time('history.search state=s0 user=root', count, 0);
    await time('drift.report', ({ summary }) => summary.drifted, MINIONS / 10);
    return rows;
  });
