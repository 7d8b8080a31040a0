import { randomUUID } from 'node:crypto';
import type { Grouping } from '../group-queue.ts';
import type { Change, Commit } from '../remote.ts';
import { bytesOf, MAX_COMMIT_SIZE, StoreError, type StoreFullError, type Write } from '../store.ts';
import type { Gateway } from './gateway.ts';
import type { Leases } from './leases.ts';
import type { Quota } from './quota.ts';
import { below, isAt, only, put, remove, type TxnAnswer } from './requests.ts';
import { inline, type LargeValues, REQUEST_BYTES } from './values.ts';

/** etcd allows 128 operations along any path through nested transactions. The feed and the fence take one each. */
const GROUP_COMMITS = 128 - MAX_COMMIT_SIZE - 2;
const FENCE_SECONDS = 3600;

export const recordKey = (root: string, table: string, key: string): string => `${root}records/${table}/${key}`;

/** Writes a group of commits as one transaction, with a nested one for each. */
export class EtcdWriter implements Grouping<Commit, boolean | StoreFullError> {
  readonly #gateway: Gateway;
  readonly #leases: Leases;
  readonly #large: LargeValues;
  readonly #quota: Quota;
  readonly #root: string;
  readonly #id = randomUUID();
  #failures = 0;
  /** The count of failures that the server has been told. */
  #fenced = 0;

  constructor(gateway: Gateway, leases: Leases, large: LargeValues, quota: Quota, root: string) {
    this.#quota = quota;
    this.#gateway = gateway;
    this.#leases = leases;
    this.#large = large;
    this.#root = root;
  }

  /** etcd tests every condition before it writes anything, and refuses a transaction that writes a key twice. */
  newGroup(): (commit: Commit) => boolean {
    const keys = new Set<string>();
    const prefixes: string[] = [];
    let count = 0;
    let bytes = 0;
    const written = (place: string): boolean => keys.has(place) || prefixes.some((prefix) => place.startsWith(prefix));
    return (commit) => {
      let apart = !commit.conditions.some(({ table, key }) => written(recordKey(this.#root, table, key)));
      for (const write of commit.writes) {
        const place = this.#placeOf(write);
        apart &&= !written(place);
        if (write.kind === 'delete-prefix') {
          apart &&= ![...keys].some((key) => key.startsWith(place));
          prefixes.push(place);
        } else keys.add(place);
        bytes += 2 * Buffer.byteLength(place);
      }
      bytes += bytesOf(commit);
      return apart && ++count <= GROUP_COMMITS && bytes <= REQUEST_BYTES;
    };
  }

  /** A commit that has no room is left out, and the others go ahead. */
  async send(group: readonly Commit[]): Promise<(boolean | StoreFullError)[]> {
    const refusals: (StoreFullError | undefined)[] = [];
    for (const commit of group) refusals.push(await this.#quota.charge(commit));
    const admitted = group.filter((_, index) => !refusals[index]);
    const outcomes = admitted.length > 0 ? await this.#write(admitted) : [];
    return refusals.map((refusal) => refusal ?? outcomes.shift() === true);
  }

  async #write(group: readonly Commit[]): Promise<boolean[]> {
    const releases: (() => Promise<unknown>)[] = [];
    try {
      const success: object[] = [];
      for (const [index, commit] of group.entries()) success.push(await this.#nested(commit, index, releases));
      // A request that was given up on may still arrive, and must not undo what has been written since.
      const fences = `${this.#root}fences/${this.#id}/`;
      const fence = (failures: number): string => `${fences}${String(failures).padStart(12, '0')}`;
      if (this.#fenced < this.#failures) {
        success.push(put(fence(this.#failures), '', await this.#leases.lasting(FENCE_SECONDS)));
      }
      const compare = [isAt(below(fences, fence(this.#failures + 1)), 0)];
      const { responses } = await this.#gateway.call<TxnAnswer>('kv/txn', { compare, success });
      if (!responses) throw new StoreError('The etcd store gave no outcome for a transaction');
      this.#fenced = this.#failures;
      await Promise.all(releases.map((release) => release()));
      return responses.map((response) => response.response_txn?.succeeded === true);
    } catch (error) {
      this.#failures++;
      this.#leases.forget();
      throw error;
    }
  }

  async #nested({ writes, conditions }: Commit, index: number, releases: (() => Promise<unknown>)[]): Promise<object> {
    const success: object[] = [];
    const changes: Change[] = [];
    let room = REQUEST_BYTES;
    for (const write of writes) {
      const place = this.#placeOf(write);
      if (write.kind !== 'delete-prefix') changes.push([write.table, write.key]);
      if (write.kind !== 'put') {
        success.push(remove(write.kind === 'delete' ? only(place) : below(place)));
        continue;
      }
      const upload = write.value.length > room ? await this.#large.upload(place, write.value) : undefined;
      if (upload) releases.push(upload.release);
      else room -= write.value.length;
      const lease =
        write.expiresInSeconds === undefined ? undefined : await this.#leases.lasting(write.expiresInSeconds);
      success.push(put(place, upload?.pointer ?? inline(write.value), lease));
    }
    if (changes.length > 0) success.push(put(`${this.#root}feed/${index}`, JSON.stringify(changes)));
    const compare = conditions.map(({ table, key, revision }) =>
      isAt(only(recordKey(this.#root, table, key)), revision),
    );
    return { request_txn: { compare, success } };
  }

  #placeOf(write: Write): string {
    return recordKey(this.#root, write.table, write.kind === 'delete-prefix' ? write.prefix : write.key);
  }
}
