import { type Records, sameKey } from '@brine/cache';
import type { MasterConfig } from '@brine/config';
import { admits, checkNames, compileReaders } from '@brine/execution/mine-access';
import { Refusal, Turns } from '@brine/runtime';
import type { MineChange, MineEntry, MineQuery } from '@brine/sdk';
import { Dict } from '@brine/value';
import { pack } from '@brine/value/codec';
import type { GrainApproval } from '../../fleet/grain-approval.ts';
import type { Roster } from '../../fleet/roster.ts';
import { FairShare } from './fair-share.ts';

const MAX_MINION_BYTES = 8 * 2 ** 20;
/** Up to this many rows are asked for at once by their keys. More are listed. */
const MAX_SINGLE_READS = 32;

type Rows = Map<string, MineEntry[]>;

interface MineParts {
  config: MasterConfig;
  records: Records;
  roster: Pick<Roster, 'get' | 'resolve'>;
  approval: Pick<GrainApproval, 'compare'>;
}

function sharedStart(ids: readonly string[]): string {
  const letters = [...(ids[0] ?? '')];
  while (!ids.every((id) => id.startsWith(letters.join('')))) letters.pop();
  return letters.join('');
}

/** Each read goes to the store, so it has whatever any master has confirmed, and fails when the store does. */
export class Mine {
  readonly #parts: MineParts;
  readonly #turns = new Turns();
  readonly #share = new FairShare();
  /** The listings that have not begun, by prefix. */
  readonly #waiting = new Map<string, Promise<Rows>>();

  constructor(parts: MineParts) {
    this.#parts = parts;
  }

  /** By name, then by minion. The operator may see all. */
  async get(query: MineQuery, asker: { id: string; grains?: Dict | undefined } | 'operator'): Promise<Dict> {
    const reader = asker === 'operator' ? undefined : asker;
    const { config, roster, approval } = this.#parts;
    if (reader) checkNames(config.settings, reader.id, query.names);
    const { matched } = reader
      ? await this.#share.run(reader.id, () => roster.resolve(query, 'exact'))
      : roster.resolve(query, 'any');
    const rows = await this.read(matched);
    const names = new Set(query.names);
    let entries = matched.flatMap((id) =>
      (rows.get(id) ?? []).filter(({ name }) => names.has(name)).map((entry) => ({ id, ...entry })),
    );
    if (reader && entries.some(({ allow }) => allow)) {
      const { id, grains } = reader;
      const { approved } = await approval.compare(id, grains ?? new Dict());
      const mayRead = admits(
        { id, grains, pillar: roster.get(id)?.compact.pillar },
        approved,
        config.settings.nodegroups,
      );
      entries = entries.filter(({ allow }) => !allow || mayRead(allow));
    }
    const found = new Map(query.names.map((name) => [name, new Dict()]));
    for (const { id, name, value } of entries) found.get(name)?.set(id, value);
    return new Dict([...found].filter(([, byMinion]) => byMinion.size > 0));
  }

  /** The rows of at least these minions. They are shared with other readers. */
  async read(ids: readonly string[]): Promise<Rows> {
    if (ids.length > MAX_SINGLE_READS) return this.#list(sharedStart(ids));
    // That nobody matches is only known while the store answers, since the roster follows it.
    const keys = ids.length > 0 ? ids : [''];
    return new Map(
      await Promise.all(keys.map(async (id) => [id, (await this.#parts.records.mine.get(id)) ?? []] as const)),
    );
  }

  async change(id: string, { put, remove }: MineChange): Promise<true> {
    const { config, roster, records } = this.#parts;
    const { keys, mine, store } = records;
    const known = roster.get(id)?.key;
    for (const { allow } of put) if (allow) compileReaders(allow, config.settings.nodegroups);
    for (;;) {
      const [key, row] = await Promise.all([keys.row(id), mine.row(id)]);
      if (key?.value.state !== 'accepted' || !sameKey(known, key.value.key)) {
        throw new Refusal('denied', `The key of ${id} is no longer accepted`);
      }
      const byName = new Map(remove === 'all' ? [] : row?.value.map((entry) => [entry.name, entry]));
      for (const name of remove === 'all' ? [] : remove) byName.delete(name);
      for (const entry of put) byName.set(entry.name, entry);
      const entries = [...byName.values()];
      const packed = pack(entries);
      if (Buffer.compare(packed, pack(row?.value ?? [])) === 0) return true;
      if (packed.length > MAX_MINION_BYTES) {
        throw new Refusal('too-large', `The mine holds at most ${MAX_MINION_BYTES / 2 ** 20} MiB for one minion`);
      }
      const write = entries.length > 0 ? mine.put(id, entries) : mine.delete(id);
      // Held to the key too, or a write that raced with its deletion would leave data behind.
      if (await store.commit([write], [mine.unchanged(id, row), keys.unchanged(id, key)])) return true;
    }
  }

  /** A fleet's state runs all ask at once. Those who come during one listing share the next, so none gets older data. */
  #list(prefix: string): Promise<Rows> {
    const listing =
      this.#waiting.get(prefix) ??
      this.#turns.take(prefix, async () => {
        await new Promise(setImmediate);
        this.#waiting.delete(prefix);
        const rows: Rows = new Map();
        for await (const { key, value } of this.#parts.records.mine.rows(prefix)) rows.set(key, value);
        return rows;
      });
    this.#waiting.set(prefix, listing);
    return listing;
  }
}
