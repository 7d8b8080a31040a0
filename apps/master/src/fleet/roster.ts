import { EventEmitter } from 'node:events';
import { type Records, type StoredPillar, sameKey } from '@brine/cache';
import { cutOffAfter, Refusal, type SecretNames, Secrets } from '@brine/runtime';
import { lookUp, type Manifest, type TraitsOf, traitsOf } from '@brine/sdk';
import { compileTarget, isTargetType, TARGET_TYPES } from '@brine/targeting';
import { compareText, type Dict, equals, str, type Value } from '@brine/value';
import { shareTexts } from './shared-text.ts';

const MATCH_LIMIT_MS = 1000;
/** A shorter target without a regular expression cannot take long, and is spared the cost of a timer thread. */
const QUICK_TARGET_LENGTH = 500;

export interface AcceptedMinion {
  readonly id: string;
  readonly key: Uint8Array;
  grains?: Dict | undefined;
  pillar?: Dict | undefined;
  /** The secrets in `pillar`. */
  secrets: readonly string[];
  /** What its own modules declare. */
  manifest?: Manifest | undefined;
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
  #inOrder: AcceptedMinion[] | undefined;
  #loading: Promise<void> | undefined;

  constructor(records: Records, nodegroups: Dict, names: SecretNames) {
    super();
    this.#names = names;
    this.#records = records;
    this.#nodegroups = nodegroups;
  }

  load(): Promise<void> {
    const loading = this.#load();
    this.#loading = loading.catch(() => {});
    return loading;
  }

  async #load(): Promise<void> {
    const loaded = new Map<string, AcceptedMinion>();
    for await (const { key: id, value } of this.#records.keys.rows()) {
      if (value.state === 'accepted') loaded.set(id, { id, key: value.key, secrets: [] });
    }
    for await (const { key: id, value } of this.#records.grains.rows()) {
      const minion = loaded.get(id);
      if (minion) minion.grains = value;
    }
    for await (const { key: id, value } of this.#records.pillar.rows()) {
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
    const before = this.#minions.get(id);
    shareTexts([minion?.grains ?? null, minion?.pillar ?? null]);
    this.#inOrder = undefined;
    if (before) this.#countKey(before.key, -1);
    if (minion) this.#countKey(minion.key, 1);
    if (minion) this.#minions.set(id, minion);
    else this.#minions.delete(id);
    if (before && !sameKey(minion?.key, before.key)) this.emit('revoked', id);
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
    const { keys, grains, pillar, manifests } = this.#records;
    const [record, known, stored, manifest] = await Promise.all([
      keys.get(id),
      grains.get(id),
      pillar.get(id),
      manifests.get(id),
    ]);
    const facts = { manifest, grains: known, pillar: stored?.data, secrets: this.#secretsIn(stored) };
    this.#replace(id, record?.state === 'accepted' ? { id, key: record.key, ...facts } : undefined);
  }

  get(id: string): AcceptedMinion | undefined {
    return this.#minions.get(id);
  }

  ids(): string[] {
    return this.#sorted().map(({ id }) => id);
  }

  #sorted(): AcceptedMinion[] {
    this.#inOrder ??= [...this.#minions.values()].sort((a, b) => compareText(a.id, b.id));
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

  #keepPillar(minion: AcceptedMinion, pillar: StoredPillar): void {
    minion.pillar = pillar.data;
    minion.secrets = this.#secretsIn(pillar);
  }

  #secretsIn(pillar: StoredPillar | undefined): string[] {
    const secrets = new Secrets(pillar?.secrets, this.#names);
    secrets.addNamed(pillar?.data ?? null);
    return secrets.list();
  }

  async setManifest(id: string, manifest: Manifest): Promise<void> {
    const minion = this.#minions.get(id);
    if (!minion || JSON.stringify(minion.manifest ?? {}) === JSON.stringify(manifest)) return;
    await this.#records.store.commit([this.#records.manifests.put(id, manifest)]);
    minion.manifest = manifest;
  }

  async setGrains(id: string, grains: Dict): Promise<void> {
    const minion = this.#minions.get(id);
    if (!minion) return;
    if (!minion.grains || !equals(minion.grains, grains))
      await this.#records.store.commit([this.#records.grains.put(id, grains)]);
    // Even if they are the same, since the session holds this copy.
    minion.grains = shareTexts(grains);
  }

  async setPillar(id: string, pillar: StoredPillar): Promise<void> {
    const minion = this.#minions.get(id);
    if (!minion || (minion.pillar && pillar.data && equals(minion.pillar, pillar.data))) return;
    await this.#records.store.commit([this.#records.pillar.put(id, pillar)]);
    shareTexts(pillar.data ?? null);
    this.#keepPillar(minion, pillar);
  }
}
