import { pause } from '@brine/runtime';
import { type Label, labelsOf, UNFINISHED_COPY } from './format.ts';
import { type Condition, commitInParts, type Put, type Store, StoreError, scan } from './store.ts';

/** A master on a shared store writes every second, so one that is running shows within this time. */
const QUIET_MS = 3000;
const BATCH = { records: 1000, bytes: 2 ** 20 };

/** Throws `complaint` if another process is writing to the store, and gives the call that checks that again. */
export async function awaitQuiet(store: Store, tables: string[], complaint: string): Promise<() => void> {
  let changed = false;
  const noteChange = (): void => {
    changed = true;
  };
  const check = (): void => {
    if (changed) throw new StoreError(complaint);
  };
  await store.watch(tables, { changed: noteChange, gap: noteChange });
  if (store.shared) await pause(QUIET_MS);
  check();
  return check;
}

/**
 * Replaces all that the target holds, and gives the count of records for each table. No master starts on it until the
 * last record is there. `unchanged` is the target's label as the caller found it.
 */
export async function fillStore(
  target: Store,
  label: Label,
  records: AsyncIterable<Put>,
  unchanged?: Condition,
): Promise<Map<string, number>> {
  const labels = labelsOf(target);
  const marked = labels.put('format', { ...label, kind: UNFINISHED_COPY });
  if (!(await target.commit([marked], unchanged ? [unchanged] : []))) {
    throw new StoreError('A master has just started to use the target store');
  }
  const stale = (await target.tables()).filter((table) => table !== labels.name);
  await commitInParts(target, [
    ...stale.map((table) => ({ kind: 'delete-prefix' as const, table, prefix: '' })),
    labels.delete('lost'),
  ]);

  const counts = new Map<string, number>();
  // By place, since no commit may write a record twice.
  const batch = new Map<string, Put>();
  let bytes = 0;
  const flush = async (): Promise<void> => {
    await commitInParts(target, [...batch.values()]);
    batch.clear();
    bytes = 0;
  };
  for await (const record of records) {
    const { table, key, value } = record;
    counts.set(table, (counts.get(table) ?? 0) + 1);
    if (table === labels.name && key === 'format') continue;
    batch.set(`${table}/${key}`, record);
    bytes += value.length;
    if (batch.size >= BATCH.records || bytes >= BATCH.bytes) await flush();
  }
  await flush();
  await target.commit([labels.put('format', label)]);
  return counts;
}

/**
 * Copies every record as it is, still sealed, and gives the count for each table. The source is left as it was, and
 * must not change meanwhile.
 */
export async function copyStore(source: Store, target: Store): Promise<Map<string, number>> {
  const label = await labelsOf(source).get('format');
  if (!label || label.kind === UNFINISHED_COPY) throw new StoreError('There is no store to copy in the source');
  const labels = labelsOf(target);
  const found = await labels.row('format');
  if (found && (found.value.kind !== UNFINISHED_COPY || found.value.id !== label.id)) {
    const which =
      found.value.id === label.id ? 'a copy of this store, which may have been used since' : 'another store';
    throw new StoreError(`The target holds ${which}. Move that away, or choose another prefix or database.`);
  }

  const tables = await source.tables();
  const complaint = 'The source is in use. Stop every master that shares it, and try again.';
  const checkQuiet = await awaitQuiet(source, tables, complaint);
  async function* records(): AsyncGenerator<Put> {
    for (const table of tables.toSorted()) {
      yield* scan(source, table);
      checkQuiet();
    }
  }
  return fillStore(target, label, records(), labels.unchanged('format', found));
}
