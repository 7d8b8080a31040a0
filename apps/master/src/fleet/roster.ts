import { EventEmitter } from 'node:events';
import { type Records, type StoredPillar, sameKey, type Table } from '@brine/cache';
import { cutOffAfter, hashBytes, Pacer, Refusal, type SecretNames, Secrets } from '@brine/runtime';
import { lookUp, type Manifest, type TraitsOf, traitsOf } from '@brine/sdk';
import { compileTarget, isTargetType, type Minion, TARGET_TYPES } from '@brine/targeting';
import { compareText, type Dict, str, type Value } from '@brine/value';
import { unpackExcept } from '@brine/value/codec';
import { CompactDict } from './compact-dict.ts';
import { fitHeapTo } from './heap.ts';
import { secretsOfPillar } from './pillar-secrets.ts';

const MATCH_LIMIT_MS = 1000;
/** A shorter target without a regular expression cannot take long, and is spared the cost of a timer thread. */
const QUICK_TARGET_LENGTH = 500;
const SEARCHED_AT_ONCE = 200;

/** A pillar as the roster takes it. `allSecrets` has those that it holds by their keys or shapes too. */
export interface KnownPillar {
  compact: CompactDict;
  secrets: string[];
  allSecrets: string[];
}

type PillarRow = Omit<StoredPillar, 'data'> & { data?: CompactDict | undefined };

export class AcceptedMinion {
  key: Uint8Array;
  /** What targets are matched against. */
  readonly compact: Minion & { grains?: CompactDict | undefined; pillar?: CompactDict | undefined };
  /** The secrets in `pillar`. */
  secrets: readonly string[] = [];
  /** Whether the store has those, or they had to be searched for. */
  areSecretsStored = false;
  /** What its own modules declare. */
  manifest: Manifest | undefined;

  constructor(id: string, key: Uint8Array) {
    // A copy, or it would keep the whole buffer that it was read from.
    this.key = Uint8Array.from(key);
    this.compact = { id, grains: undefined, pillar: undefined };
  }

  get id(): string {
    return this.compact.id;
  }

  /** These two are unpacked each time. For one grain of many minions, use `compact`. */
  get grains(): Dict | undefined {
    return this.compact.grains?.unpack();
  }

  get pillar(): Dict | undefined {
    return this.compact.pillar?.unpack();
  }
}

function readPillar(bytes: Uint8Array): PillarRow {
  const { data, ...rest } = unpackExcept(bytes, 'data');
  return { ...rest, data: data && new CompactDict(data as Uint8Array) } as PillarRow;
}

export interface TargetSpec {
  target: Value;
  targetType: string;
  delimiter?: string | undefined;
}

/**
 * How a target may use pillar. Which minions a pillar target matches tells what their pillar holds, so whoever is
 * not the operator gets `exact`, which takes no patterns, or `none`.
 */
export type PillarTargeting = 'any' | 'exact' | 'none';

interface Events {
  /** The key that the id had is no longer accepted. */
  revoked: [id: string];
}

const keyText = (key: Uint8Array): string => Buffer.from(key).toString('base64');

/** The accepted minions, in memory, so that a target costs no trip to the store. */
export class Roster extends EventEmitter<Events> {
  readonly #records: Records;
  readonly #nodegroups: Dict;
  readonly #names: SecretNames;
  readonly #minions = new Map<string, AcceptedMinion>();
  /** How many minions have each key. */
  readonly #keyCounts = new Map<string, number>();
  readonly #grains: Table<CompactDict>;
  readonly #pillars: Table<PillarRow>;
  readonly #rules: string;
  readonly #searches = new Pacer();
  #inOrder: Minion[] = [];
  #hasNewcomers = false;
  #hasLeavers = false;
  #loading: Promise<void> | undefined;

  constructor(records: Records, nodegroups: Dict, names: SecretNames) {
    super();
    this.#names = names;
    this.#records = records;
    this.#nodegroups = nodegroups;
    this.#grains = records.grains.readBy((bytes) => new CompactDict(bytes));
    this.#pillars = records.pillar.readBy(readPillar);
    this.#rules = hashBytes(names.rules).slice(0, 16);
  }

  load(): Promise<void> {
    const loading = this.#load();
    this.#loading = loading.catch(() => {});
    return loading;
  }

  async #load(): Promise<void> {
    const loaded = new Map<string, AcceptedMinion>();
    for await (const { key: id, value } of this.#records.keys.rows()) {
      if (value.state === 'accepted') loaded.set(id, new AcceptedMinion(id, value.key));
    }
    fitHeapTo(loaded.size);
    for await (const { key: id, value } of this.#grains.rows()) {
      const minion = loaded.get(id);
      if (minion) minion.compact.grains = value;
    }
    for await (const { key: id, value } of this.#pillars.rows()) {
      const minion = loaded.get(id);
      if (minion) this.#keepPillar(minion, value);
    }
    for await (const { key: id, value } of this.#records.manifests.rows()) {
      const minion = loaded.get(id);
      if (minion) minion.manifest = value;
    }
    for (const id of new Set([...this.#minions.keys(), ...loaded.keys()])) this.#replace(id, loaded.get(id));
  }

  #replace(id: string, minion: AcceptedMinion | undefined): void {
    const known = this.#minions.get(id);
    const keyBefore = known?.key;
    if (known) this.#countKey(known.key, -1);
    if (minion) this.#countKey(minion.key, 1);
    if (known && minion) {
      // It keeps its place in the order.
      Object.assign(known, { ...minion, compact: Object.assign(known.compact, minion.compact) });
    } else if (minion) {
      this.#minions.set(id, minion);
      this.#inOrder.push(minion.compact);
      this.#hasNewcomers = true;
      fitHeapTo(this.#minions.size);
    } else if (this.#minions.delete(id)) this.#hasLeavers = true;
    if (keyBefore && !sameKey(minion?.key, keyBefore)) this.emit('revoked', id);
  }

  #countKey(key: Uint8Array, change: number): void {
    const count = (this.#keyCounts.get(keyText(key)) ?? 0) + change;
    if (count > 0) this.#keyCounts.set(keyText(key), count);
    else this.#keyCounts.delete(keyText(key));
  }

  /** Whether it is accepted for any id. */
  hasKey(key: Uint8Array): boolean {
    return this.#keyCounts.has(keyText(key));
  }

  /** Reads one id again, after it has changed in the store. */
  async reload(id: string): Promise<void> {
    await this.#loading;
    const [record, grains, pillar, manifest] = await Promise.all([
      this.#records.keys.get(id),
      this.#grains.get(id),
      this.#pillars.get(id),
      this.#records.manifests.get(id),
    ]);
    if (record?.state !== 'accepted') return this.#replace(id, undefined);
    const minion = new AcceptedMinion(id, record.key);
    minion.manifest = manifest;
    minion.compact.grains = grains;
    if (pillar) this.#keepPillar(minion, pillar);
    this.#replace(id, minion);
  }

  get(id: string): AcceptedMinion | undefined {
    return this.#minions.get(id);
  }

  ids(): string[] {
    return this.#sorted().map(({ id }) => id);
  }

  #sorted(): Minion[] {
    if (this.#hasLeavers) this.#inOrder = this.#inOrder.filter((one) => this.#minions.get(one.id)?.compact === one);
    // Only the newcomers are out of order, so this takes one pass.
    if (this.#hasNewcomers) this.#inOrder.sort((a, b) => compareText(a.id, b.id));
    this.#hasLeavers = false;
    this.#hasNewcomers = false;
    return this.#inOrder;
  }

  /** The ids that match, in order, and the listed ids that no accepted minion has. */
  resolve(
    { target, targetType, delimiter }: TargetSpec,
    byPillar: PillarTargeting,
  ): { matched: string[]; unknown: string[] } {
    if (!isTargetType(targetType)) {
      throw new Refusal('bad-target', `'${targetType}' is no target type. Use one of: ${TARGET_TYPES.join(', ')}`);
    }
    const exactPillar = byPillar === 'exact';
    const compiled = compileTarget(target, targetType, { nodegroups: this.#nodegroups, delimiter, exactPillar });
    if (compiled.needs.pillar && byPillar === 'none')
      throw new Refusal('denied', "Only the master's own user may target by pillar");
    const minions = this.#sorted();
    const match = (): string[] => minions.filter(compiled.matches).map(({ id }) => id);
    // Handing the whole roster to a worker would cost more than any sound pattern does.
    const mayBeSlow = compiled.needs.regex || str(target).length > QUICK_TARGET_LENGTH;
    const matched = mayBeSlow ? cutOffAfter(MATCH_LIMIT_MS, match) : match();
    if (!matched)
      throw new Refusal(
        'bad-target',
        `Matching the target, or its regular expression, ran for over ${MATCH_LIMIT_MS} ms`,
      );
    return { matched, unknown: compiled.listed.filter((id) => !this.#minions.has(id)) };
  }

  /** Those of the minions' pillars, and `more`. */
  secretsOf(ids: readonly string[], more: readonly string[] = []): Secrets {
    return new Secrets([...ids.flatMap((id) => this.#minions.get(id)?.secrets ?? []), ...more], this.#names);
  }

  /** Enough of `secretsOf` to mask `data`. To index a whole fleet's at once would hold up the thread. */
  async secretsToMask(data: Value, ids: readonly string[]): Promise<Secrets> {
    if (ids.length <= SEARCHED_AT_ONCE) return this.secretsOf(ids);
    const shown: string[][] = [];
    for (let at = 0; at < ids.length; at += SEARCHED_AT_ONCE) {
      await this.#searches.turn();
      shown.push(this.secretsOf(ids.slice(at, at + SEARCHED_AT_ONCE)).within(data));
    }
    return this.secretsOf([], shown.flat());
  }

  /** What a function declares on any of these minions. One of them can add to what is hidden, and take nothing away. */
  traitsOn(ids: readonly string[]): TraitsOf {
    return (fun) => {
      const all = [
        traitsOf(fun),
        ...ids.flatMap((id) => {
          const manifest = this.#minions.get(id)?.manifest;
          return manifest ? lookUp(manifest, fun) : [];
        }),
      ];
      return {
        returnsSecret: all.some((one) => one.returnsSecret),
        returnsPrivate: all.some((one) => one.returnsPrivate),
        secretArguments: [...new Set(all.flatMap((one) => one.secretArguments ?? []))],
      };
    };
  }

  #keepPillar(minion: AcceptedMinion, { data, secrets, found }: PillarRow): void {
    minion.compact.pillar = data;
    minion.areSecretsStored = found?.rules === this.#rules;
    minion.secrets =
      found && minion.areSecretsStored ? found.secrets : secretsOfPillar(data?.unpack(), secrets, this.#names);
  }

  async setManifest(id: string, manifest: Manifest): Promise<void> {
    const minion = this.#minions.get(id);
    if (!minion || JSON.stringify(minion.manifest ?? {}) === JSON.stringify(manifest)) return;
    await this.#records.store.commit([this.#records.manifests.put(id, manifest)]);
    minion.manifest = manifest;
  }

  /** Gives the copy that the roster holds, for the session to share. */
  async setGrains(id: string, grains: CompactDict): Promise<CompactDict> {
    const minion = this.#minions.get(id)?.compact;
    if (!minion) return grains;
    if (minion.grains?.equals(grains)) return minion.grains;
    await this.#records.store.commit([this.#grains.put(id, grains)]);
    minion.grains = grains;
    return grains;
  }

  async setPillar(id: string, pillar: KnownPillar | { data: Dict; secrets: string[] }): Promise<void> {
    const minion = this.#minions.get(id);
    if (!minion) return;
    const isSearched = 'compact' in pillar;
    const data = isSearched ? pillar.compact : new CompactDict(pillar.data);
    if (minion.areSecretsStored && data.equals(minion.compact.pillar)) return;
    const secrets = isSearched ? pillar.allSecrets : secretsOfPillar(pillar.data, pillar.secrets, this.#names);
    const row = { data, secrets: pillar.secrets, found: { rules: this.#rules, secrets } };
    await this.#records.store.commit([this.#pillars.put(id, row)]);
    this.#keepPillar(minion, row);
  }
}
