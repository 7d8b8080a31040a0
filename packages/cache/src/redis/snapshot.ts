import { randomUUID } from 'node:crypto';
import { type Put, type Store, StoreError, scan } from '../store.ts';
import type { RedisConnection } from './connection.ts';
import { FREEZE, RENEW, SNAPSHOT_MS } from './scripts.ts';

/** A replaced record is four items of the list: its table, key, value and lifetime. */
const ITEMS = 4;
const PAGE_ITEMS = 50 * ITEMS;

/**
 * Redis keeps no old revisions. So while a snapshot lasts, each commit saves the records that it is the first to
 * replace or delete. The snapshot is those, and the records that have not changed.
 */
export async function* snapshotOf(store: Store, connection: RedisConnection, prefix: string): AsyncGenerator<Put> {
  const id = randomUUID();
  const frozen = await connection.use((client) => client.eval(FREEZE, 0, prefix, id));
  if (frozen === null) {
    throw new StoreError(`Another backup of this store is running, or died in the last ${SNAPSHOT_MS / 1000} s`);
  }
  const renew = (ms: number): Promise<unknown> => connection.use((client) => client.eval(RENEW, 0, prefix, id, ms));
  // The last renewal shows whether any of these came too late.
  const renewing = setInterval(() => renew(SNAPSHOT_MS).catch(() => {}), SNAPSHOT_MS / 6);
  try {
    for (const table of await store.tables()) {
      for await (const record of scan(store, table)) if (record.revision <= Number(frozen)) yield record;
    }
    yield* replaced(connection, `${prefix}snapshot:${id}`);
    if (!(await renew(SNAPSHOT_MS)))
      throw new StoreError('Redis lost the snapshot while it was being read. Try again.');
  } finally {
    clearInterval(renewing);
    await renew(0).catch(() => {});
  }
}

async function* replaced(connection: RedisConnection, list: string): AsyncGenerator<Put> {
  const length = await connection.use((client) => client.llen(list));
  for (let start = 0; start < length; start += PAGE_ITEMS) {
    const items = await connection.use((client) => client.lrangeBuffer(list, start, start + PAGE_ITEMS - 1));
    while (items.length > 0) {
      const [table, key, value, leftMs] = items.splice(0, ITEMS) as [Buffer, Buffer, Buffer, Buffer];
      const expiresInSeconds = leftMs.length > 0 ? Number(String(leftMs)) / 1000 : undefined;
      yield { kind: 'put', table: String(table), key: String(key), value, expiresInSeconds };
    }
  }
}
